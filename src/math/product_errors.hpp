#pragma once

#include <algorithm>
#include <cmath>

#include "core/numeric.hpp"
#include "math/portable.hpp"

// What a distance loses if it is taken from a product, as s = n_a + n_b - <a, b> with n = |a|²/2. Every bound is on the
// error of s over n_a + n_b, in units of the type's epsilon. docs/accuracy.md derives them.
//
// The centre of the points is dithered, so that the roundings of different coordinates are independent even where the
// coordinates are equal. A sum of many is bounded at four standard deviations. Truncations are bounded at their worst.

namespace mercer {

/// The two norms and their sum are rounded.
inline constexpr double norm_error = 1;

/// Additions that round to nearest, and whose sums are at most |a| |b|.
inline double addition_error(Index additions) {
    const auto count = static_cast<double>(additions);
    return std::min(count / 2, 4 * std::sqrt(count / 12));
}

/// How tensor cores add float16 products to a float32 sum. They align a block of products and the sum to the largest,
/// truncate each to some bits below its leading one, add them exactly, and truncate the result to float32.
struct TensorCore {
    int block;
    int kept_bits;
};

inline constexpr TensorCore ampere_core{8, 24};   ///< Turing and Ada too.
inline constexpr TensorCore hopper_core{16, 25};  ///< Blackwell too.

/// A coordinate is split into float16 parts, high + low. Within a chunk, the high parts of a point are whole multiples
/// of one step, so those of two points have products that are whole multiples of one unit. If no sum of them reaches
/// 2^sum_bits units, a core that keeps sum_bits - 1 bits truncates none.
struct SplitGrid {
    static constexpr Index chunk_dims = 64;

    int sum_bits;

    /// For high × high + high × low + low × high. The finer the grid, the smaller the term that is left out.
    static constexpr SplitGrid for_three_products(TensorCore core) { return {core.kept_bits + 1}; }
    /// With low × low too. Sums of this size are exact in float32.
    static constexpr SplitGrid for_four_products() { return {24}; }

    /// Each coordinate keeps its own digits, and the products are truncated.
    static constexpr SplitGrid none() { return {1000}; }

    /// The least power of two that serves a chunk of this squared norm, with room for the rounding of its coordinates.
    MERCER_PORTABLE double step(double squared_norm) const {
        const double least = std::sqrt(std::ldexp(1.01 * squared_norm, -sum_bits));
        return least > 0x1p-24 ? std::ldexp(2.0, std::ilogb(least < 1e30 ? least : 1e30)) : 0x1p-24;
    }

    /// The high part, before its rounding to float16. From 2^10 steps on, that alone puts it on the grid.
    MERCER_PORTABLE static double nearest(double value, double step) {
        const double shifter = 0x1.8p52 * step;  // Adding this leaves no bits below the step.
        return std::abs(value) < 1024 * step ? (value + shifter) - shifter : value;
    }
};

inline double three_product_error(TensorCore core, Index dims) {
    const auto in_chunk = static_cast<double>(std::min(dims, SplitGrid::chunk_dims));
    const int sum_bits = SplitGrid::for_three_products(core).sum_bits;
    // The sum of the small terms loses under one last place in all. Each later block loses at most a last place less
    // one unit of the grid.
    const double truncation = 1 + (std::ceil(in_chunk / core.block) - 1) * (1 - std::ldexp(1.0, 24 - sum_bits));
    // |low|²: float16 rounds the largest coordinates by 2^-11, and the grid the others by u steps / 2, with u² ≤ 1 of
    // mean 1/3 and deviation 0.3.
    const double unit = std::ldexp(1.0, 23 - sum_bits);
    const double mean = unit * in_chunk / 3;
    const double deviation = unit * 0.3 * std::sqrt(in_chunk);
    // The chunks' additions are independent of those roundings, so their variances add.
    const Index additions = divide_up(dims, SplitGrid::chunk_dims) - 1;
    const double likely = mean + 4 * std::sqrt(deviation * deviation + static_cast<double>(additions) / 12);
    const double apart = std::min(unit * (in_chunk - 1), mean + 4 * deviation) + addition_error(additions);
    return truncation + 2 + std::min(likely, apart);
}

/// The small terms' own truncation, one last place for their sum, and the chunks' additions. The same on every core.
inline double four_product_error(Index dims) {
    return 0.25 + 1 + addition_error(divide_up(dims, SplitGrid::chunk_dims) - 1) + norm_error;
}

}  // namespace mercer
