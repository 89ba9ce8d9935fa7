#include "models/sparse_grid/grid.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "math/basis_rules.hpp"

namespace mercer {
namespace {

std::int32_t first_index(std::int32_t level) { return level == 0 ? 0 : 1; }

/// Moves to the next point of the subspace, or back to the first, and then returns false.
bool next_indices(std::span<const std::int32_t> levels, std::span<std::int32_t> indices) {
    for (Index k = std::ssize(levels) - 1; k >= 0; --k) {
        indices[k] += levels[k] == 0 ? 1 : 2;
        if (indices[k] < std::max(1 << levels[k], 2)) return true;
        indices[k] = first_index(levels[k]);
    }
    return false;
}

/// Likewise to the next subspace, where `spare` is what the depth may still grow by.
bool next_levels(std::span<std::int32_t> levels, std::int32_t lowest, Index& spare) {
    for (std::int32_t& level : levels) {
        if (level == 0 || spare > 0) {
            spare -= level == 0 ? 0 : 1;
            ++level;
            return true;
        }
        spare += level - 1;
        level = lowest;
    }
    return false;
}

}  // namespace

double regular_grid_size(GridBasis basis, Index features, Index level) {
    // counts[j] is the number of points of depth under j + 1, in the features so far.
    std::vector<double> counts(level, 1);
    for (Index k = 0; k < features; ++k) {
        for (Index j = level - 1; j >= 0; --j) {
            counts[j] *= basis == GridBasis::boundary ? 3 : 1;
            for (int depth = 1; depth <= j; ++depth) counts[j] += std::ldexp(counts[j - depth], depth);
        }
    }
    return counts.back();
}

SparseGrid regular_grid(GridBasis basis, Index features, Index level) {
    SparseGrid grid{basis, features, {}, {}};
    const auto size = static_cast<Index>(regular_grid_size(basis, features, level));
    grid.levels.reserve(size * features);
    grid.indices.reserve(size * features);
    const std::int32_t lowest = basis == GridBasis::boundary ? 0 : 1;
    std::vector<std::int32_t> levels(features, lowest);
    std::vector<std::int32_t> indices(features);
    Index spare = level - 1;
    do {
        std::ranges::transform(levels, indices.begin(), first_index);
        do {
            grid.levels.insert(grid.levels.end(), levels.begin(), levels.end());
            grid.indices.insert(grid.indices.end(), indices.begin(), indices.end());
        } while (next_indices(levels, indices));
    } while (next_levels(levels, lowest, spare));
    return grid;
}

int depth_of(const SparseGrid& grid, Index point) {
    int depth = 0;
    for (Index k = 0; k < grid.features; ++k) depth += cell_bits(grid.levels[point * grid.features + k]);
    return depth;
}

void check_grid(const SparseGrid& grid) {
    require(grid.features > 0 && !grid.levels.empty() && std::ssize(grid.levels) % grid.features == 0 &&
                grid.indices.size() == grid.levels.size() && grid.size() <= most_grid_points,
            "a grid needs at least one point, with a level and an index for each feature");
    const std::int32_t lowest = grid.basis == GridBasis::boundary ? 0 : 1;
    require(lowest == 1 || std::pow(3, grid.features) <= static_cast<double>(grid.size()),
            "the grid lacks some of its points on the boundary");
    for (Index point = 0; point < grid.size(); ++point) {
        for (Index i = point * grid.features; i < (point + 1) * grid.features; ++i) {
            const std::int32_t level = grid.levels[i];
            const std::int32_t index = grid.indices[i];
            const bool valid = level >= lowest && level <= most_level && index >= 0 &&
                               (level == 0 ? index <= 1 : index % 2 == 1 && index < 1 << level);
            require(valid, "the grid's basis has no index {} at level {}", index, level);
        }
        require(depth_of(grid, point) <= most_key_bits, "the levels of point {} exceed 1 by more than {} in all", point,
                most_key_bits);
    }
}

SparseGrid subgrid(const SparseGrid& grid, std::span<const Index> points) {
    SparseGrid kept{grid.basis, grid.features, {}, {}};
    for (const Index point : points) {
        const Index first = point * grid.features;
        kept.levels.insert(kept.levels.end(), grid.levels.begin() + first, grid.levels.begin() + first + grid.features);
        kept.indices.insert(kept.indices.end(), grid.indices.begin() + first,
                            grid.indices.begin() + first + grid.features);
    }
    return kept;
}

}  // namespace mercer
