#pragma once

#include <span>
#include <vector>

#include "estimators/trainer.hpp"
#include "models/gp/free_parameters.hpp"

// What the kinds that learn a Gaussian process's kernel share.

namespace mercer::estimators {

/// The options that say where the search starts and what it may change.
class KernelLearning {
public:
    /// It declares them in `table`, and keeps them in `options`, which must outlive it. `kernel` is how that of the
    /// options was given.
    KernelLearning(OptionTable& table, GaussianProcessOptions& options, Value kernel);
    KernelLearning(const KernelLearning&) = delete;
    KernelLearning& operator=(const KernelLearning&) = delete;

    bool has_kernel() const { return !kernel_.is_null(); }

    /// The options, with the kernel as it applies to the encoded rows.
    GaussianProcessOptions options_for(const Fit& fit) const;
    /// What to learn: the parameters of the front end's kernel object, if it passed one, and otherwise those that
    /// `options` leave free.
    std::vector<FreeParameter> parameters_for(const Fit& fit, const GaussianProcessOptions& options) const;

private:
    /// Lengths are in the units of the raw rows. A kernel's name alone stands for a scale of 1 in the scaled features.
    bool has_lengths() const;
    void set_kernel(const Value& value);
    void set_fixed(const Value& value);
    Value bounds() const;
    void set_bounds(const Value& value);

    GaussianProcessOptions& options_;
    Value kernel_;       ///< Null, a name or an expression.
    Value ard_ = false;  ///< A boolean or "auto".
};

/// Whether the front end passed a kernel object.
bool has_kernel_object(const Fit& fit);

void warn_at_bounds(Fit& fit, std::span<const FreeParameter> parameters, std::span<const double> values);

/// The kernel with its lengths in the units of the raw rows.
std::string kernel_in_raw_units(const Kernel& kernel, const Encoding& encoding);

}  // namespace mercer::estimators
