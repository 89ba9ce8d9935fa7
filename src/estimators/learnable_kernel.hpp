#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/gaussian_process.hpp"
#include "models/gp/gp_fit.hpp"

namespace mercer::estimators {

/// A Gaussian process's covariance, with the parameters to learn. Sums, products and powers keep track of where each
/// stands once they are multiplied out, and keep them in the order in which they are written.
struct LearnableKernel {
    /// Lets the process learn some numbers of this one kernel: all its "scale", "period", "alpha" or "gamma", a
    /// constant's "factor", or the "noise". `bounds` has a pair for all of them, one for each, or none.
    /// What stands in the kernel is in proportion to value^power. `name` is for messages.
    void learn(std::string_view role, const std::string& name, std::span<const double> values,
               std::span<const Bounds> bounds, double power);

    LearnableKernel pow(int exponent) const;

    Covariance covariance() const { return {kernel.value_or(Kernel::constant()), noise.value_or(0)}; }

    std::optional<Kernel> kernel;  ///< Unset for noise alone.
    std::optional<double> noise = {};
    std::vector<FreeParameter> parameters = {};
};

LearnableKernel operator+(const LearnableKernel& a, const LearnableKernel& b);
LearnableKernel operator*(const LearnableKernel& a, const LearnableKernel& b);

}  // namespace mercer::estimators
