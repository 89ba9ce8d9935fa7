#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "mercer/sparse_grid.hpp"

// Which points a grid has. The parents of a point are one level coarser along one feature, and a grid holds the
// parents of all its points.

namespace mercer {

inline constexpr Index most_grid_points = Index{1} << 30;

inline constexpr std::array<std::string_view, 3> basis_names = {"hat", "modified", "boundary"};

/// Counted without making the grid.
double regular_grid_size(GridBasis basis, Index features, Index level);
SparseGrid regular_grid(GridBasis basis, Index features, Index level);

/// Throws `InvalidArgument` unless every level and index is one that the basis has.
void check_grid(const SparseGrid& grid);

/// Σ(l - 1), where level 0 counts as 1.
int depth_of(const SparseGrid& grid, Index point);

/// Appends the children of the `count` points of largest surplus that lack one, and any ancestors that those lack.
/// No child goes beyond `most_level` or `most_key_bits`.
void refine(SparseGrid& grid, std::span<const double> surpluses, Index count);

/// The points that stay, in order, when childless ones with a surplus under the threshold go until there is none.
/// Those of depth 0 always stay.
std::vector<Index> points_to_keep(const SparseGrid& grid, std::span<const double> surpluses, double threshold);
SparseGrid subgrid(const SparseGrid& grid, std::span<const Index> points);

}  // namespace mercer
