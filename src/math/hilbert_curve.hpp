#pragma once

#include <array>
#include <cstdint>

#include "math/portable.hpp"
#include "mercer/matrix.hpp"

namespace mercer {

/// A Hilbert curve through a cube over some columns of the points. Points outside count as on its surface.
struct HilbertCurve {
    static constexpr int most_axes = 6;

    int axes = 0;
    int bits = 0;  ///< Per axis; at most 31, and 64 in all.
    std::array<Index, most_axes> columns = {};
    std::array<double, most_axes> corner = {};
    double cells_per_unit = 0;

    /// How far along the curve a point lies.
    MERCER_PORTABLE std::uint64_t key(const MatrixView& points, Index row) const {
        std::array<std::uint32_t, most_axes> cell = {};
        MERCER_UNROLL
        for (int axis = 0; axis < most_axes; ++axis) {
            if (axis < axes) cell[axis] = cell_at(points(row, columns[axis]) - corner[axis]);
        }
        // Each level names a sub-cube, and reflects or exchanges the lower bits into that sub-cube's frame
        // (Skilling's construction). The names, strung together, are the Gray code of the key.
        std::uint64_t code = 0;
        for (int level = bits - 1; level >= 0; --level) {
            const std::uint32_t lower = (1U << level) - 1;
            MERCER_UNROLL
            for (int axis = 0; axis < most_axes; ++axis) {
                if (axis >= axes) break;
                const std::uint32_t bit = (cell[axis] >> level) & 1;
                const std::uint32_t exchanged = (cell[0] ^ cell[axis]) & lower & (bit - 1);
                cell[axis] ^= exchanged;
                cell[0] ^= exchanged | (lower & -bit);
                code = code << 1 | bit;
            }
        }
        for (int shift = 1; shift < 64; shift *= 2) code ^= code >> shift;
        return code;
    }

private:
    MERCER_PORTABLE std::uint32_t cell_at(double offset) const {
        const std::uint32_t last = (1U << bits) - 1;
        const double position = offset * cells_per_unit;
        if (position >= last) return last;
        return position > 0 ? static_cast<std::uint32_t>(position) : 0;
    }
};

}  // namespace mercer
