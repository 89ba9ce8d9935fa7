#pragma once

#include <optional>
#include <string>

#include "estimators/options.hpp"
#include "mercer/context.hpp"
#include "mercer/kernel.hpp"
#include "mercer/samples.hpp"

namespace mercer::estimators {

/// Throws `ParameterError`. Its message also lists `names`, which the option takes beside expressions.
Kernel to_kernel(const Value& value, Names names = {});

/// The options `kernel`, `gamma`, `degree` and `coef0`: one of scikit-learn's names with its arguments, or an
/// expression.
struct KernelChoice {
    void declare(OptionTable& table, Names names);

    bool is_named() const { return !expression.has_value(); }
    bool has_gamma() const { return is_named() && name != "linear" && name != "precomputed"; }
    /// Whether it is a distance whose length scale the data sets, so that the user has said nothing in the data's
    /// units.
    bool follows_data() const { return is_named() && name == "rbf" && gamma == "scale"; }
    std::string why_unused(std::string_view option, bool is_searched) const;

    /// The name must not be "precomputed".
    Kernel resolve(const Context& context, const Samples& x) const;

    std::string name;
    std::optional<Kernel> expression;  ///< In place of the name.
    /// A number, "scale" or "auto". Null is scikit-learn's default for its pairwise kernels.
    Value gamma;
    Index degree = 3;
    double coef0 = 0;
};

}  // namespace mercer::estimators
