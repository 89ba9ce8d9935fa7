#pragma once

#include <cmath>
#include <numbers>

#include "math/exp2.hpp"

namespace mercer {

/// The derivative of e^(-z²/2) of order 4 or 6, at z² = u.
template <int Order>
MERCER_PORTABLE double hermite_function(double u) {
    static_assert(Order == 4 || Order == 6);
    constexpr double beyond_underflow = 1e4;
    u = u < beyond_underflow ? u : beyond_underflow;  // An infinite polynomial must not meet an exponential of 0.
    const double polynomial = Order == 4 ? (u - 6) * u + 3 : ((u - 15) * u + 45) * u - 15;
    return polynomial * fast_exp2(-std::numbers::log2e / 2 * u);
}

}  // namespace mercer
