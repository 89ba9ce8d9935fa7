#pragma once

#include <cmath>
#include <cstdint>

#include "core/numeric.hpp"
#include "math/portable.hpp"
#include "mercer/grid_points.hpp"

// The functions of a sparse grid. Those with the same levels form a subspace, and at most one of them is not 0 at a
// row. Its key is its cells along each feature, written one after another in binary.

namespace mercer {

/// float32 holds every index up to this level exactly, and a key of this many bits fits an integer.
inline constexpr int most_level = 24;
inline constexpr int most_key_bits = 30;

/// The two functions of level 0 overlap, so each counts as a level of its own.
inline constexpr int left_edge = -1;
inline constexpr int right_edge = 0;

/// The bits of a cell's number.
MERCER_PORTABLE constexpr int cell_bits(int level) { return level > 1 ? level - 1 : 0; }

template <class T>
MERCER_PORTABLE T distance_to_edge(T x) {
    return x < 1 - x ? x : 1 - x;
}

template <class T>
struct Located {
    T value;
    std::uint32_t cell;  ///< (index - 1) / 2
};

/// The function of a level that covers x in [0, 1].
///
/// For hats and modified hats it is divided by that of level 1, so that a product needs only its features of higher
/// level, and `level_one_product`.
template <class T>
MERCER_PORTABLE Located<T> locate(GridBasis basis, int level, T x) {
    if (level < 1) return {level == left_edge ? 1 - x : x, 0};
    if (level == 1) return {basis == GridBasis::boundary ? 2 * distance_to_edge(x) : 1, 0};
    const int cells = 1 << (level - 1);
    const T place = x * static_cast<T>(cells);
    const int cell = static_cast<int>(place) < cells ? static_cast<int>(place) : cells - 1;
    const T edge = distance_to_edge(x);
    T half = distance_to_edge(place - static_cast<T>(cell));
    if (basis == GridBasis::hat) return {half / (edge > 0 ? edge : 1), static_cast<std::uint32_t>(cell)};
    if (basis == GridBasis::modified) {
        const T ramp = 1 - edge * static_cast<T>(cells);
        half = ramp > half ? ramp : half;
    }
    return {2 * half, static_cast<std::uint32_t>(cell)};
}

/// What `locate` leaves out, for column `row` of packed rows.
MERCER_PORTABLE double level_one_product(GridBasis basis, const MatrixView& packed, Index row) {
    double product = 1;
    if (basis != GridBasis::hat) return product;
    for (Index k = 0; k + 1 < packed.rows(); ++k) product *= 2 * distance_to_edge(packed(k, row));
    return product;
}

/// Every function of one feature is this, or twice this.
template <class T>
MERCER_PORTABLE T tent(T slope, T shift, T x) {
    const T height = 1 - std::abs(slope * x - shift);
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(T) == sizeof(float)) return __saturatef(height);  // It costs no instruction.
#endif
    return height > 0 ? height : 0;
}

/// The values of one feature.
struct FeatureRange {
    double low = infinity;
    double high = -infinity;

    /// x mapped to [0, 1]. A constant feature lies in the middle, where no basis is 0. Halves cannot overflow.
    MERCER_PORTABLE double to_unit(double x) const {
        const double span = high / 2 - low / 2;
        if (!(span > 0)) return 0.5;
        const double unit = (x / 2 - low / 2) / span;
        return unit > 0 ? (unit < 1 ? unit : 1) : 0;
    }
};

}  // namespace mercer
