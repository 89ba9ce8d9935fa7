#pragma once

#include <cmath>
#include <numbers>

#include "core/numeric.hpp"
#include "math/kernel_profile.hpp"
#include "math/shift_rules.hpp"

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

/// log Σ weights[i] k(points_i, points_row) over i = first, first + step, ..., but for i = row.
MERCER_PORTABLE double log_sum_of_others(const Profile& profile, const MatrixView& points, const double* weights,
                                         Index row, Index first, Index step) {
    return with_decaying_curve<double>(profile, [&](auto curve) {
        // The sum is total × 2^shift, where the shift is the largest exponent so far.
        constexpr bool tailed = has_tail(decltype(curve)::shape);
        double total = 0;
        double shift = tailed ? -1e300 : 0;
        for (Index i = first; i < points.rows(); i += step) {
            if (i == row) continue;
            const double s = squared_distance(points, row, points, i);
            const double exponent = tailed ? curve.exponent(s) : 0;
            if (exponent > shift) {
                total *= fast_exp2(shift - exponent);
                shift = exponent;
            }
            total += weights[i] * (tailed ? curve.factor(exponent) * fast_exp2(exponent - shift) : curve.value(s));
        }
        return std::log(total) + std::numbers::ln2 * shift;
    });
}

}  // namespace mercer
