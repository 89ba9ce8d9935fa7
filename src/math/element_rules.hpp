#pragma once

#include <cmath>
#include <cstdint>

#include "math/portable.hpp"

namespace mercer {

/// What `Vectors::apply` makes of two elements a and b.
enum class Rule : std::uint8_t {
    product,
    quotient,
    larger,
    smaller,
    unequal,    ///< 1 or 0.
    root,       ///< √a
    logarithm,  ///< ln a
};

MERCER_PORTABLE double element_value(Rule rule, double a, double b) {
    if (rule == Rule::product) return a * b;
    if (rule == Rule::quotient) return a / b;
    if (rule == Rule::larger) return a > b ? a : b;
    if (rule == Rule::smaller) return a < b ? a : b;
    if (rule == Rule::unequal) return a != b ? 1 : 0;
    return rule == Rule::root ? std::sqrt(a) : std::log(a);
}

/// value + keep × old, where a `keep` of 0 ignores an old value that was never set.
MERCER_PORTABLE double added_to(double value, double keep, const double& old) {
    return keep == 0 ? value : value + keep * old;
}

/// factor × x + keep × old. A GPU rounds the first product and fuses the second, however the loop around is compiled.
MERCER_PORTABLE double combined(double factor, double x, double keep, const double& old) {
#ifdef __CUDA_ARCH__
    return added_to(__dmul_rn(factor, x), keep, old);
#else
    return added_to(factor * x, keep, old);
#endif
}

}  // namespace mercer
