#pragma once

#include <span>

#include "ops/kernel_ops.hpp"

// The vector loops over pairs of packed points, each for one thread.
//
// Points are packed in panels, one vector wide: coordinate k of point p lies at
// (p / lanes × dims + k) × lanes + p % lanes. One side of a loop (`columns`) runs along the vector lanes, in
// tiles of `panels_per_tile` panels; the other (`rows`) is broadcast, in blocks of `rows_per_block`.

namespace mercer::cpu {

inline constexpr Index panels_per_tile = 3;
inline constexpr Index rows_per_block = 64;
/// Coordinates are added up in runs of this many, which keeps a tile in the first-level cache and the error small.
inline constexpr Index dims_per_run = 128;

/// The name of the instruction set in use, and the width of its vectors.
const char* instruction_set();
Index lanes(DType dtype);

/// `rows.first` is a multiple of `rows_per_block`, and `columns.first` of the tile width.
struct PairBlock {
    const KernelPlan& plan;
    const PackedPoints& row_points;
    Range rows;
    const PackedPoints& column_points;
    Range columns;
};

/// totals[r × stride + j] += Σ_i weights[i × weight_columns + r] k(row i, column `columns.first` + j).
/// `weights` has the plan's type, and `stride` covers whole tiles.
void add_pair_sums(const PairBlock& pairs, const void* weights, Index weight_columns, double* totals, Index stride);

/// out[i][j] = k(row i, column j), in the plan's type.
void store_pairs(const PairBlock& pairs, std::span<void* const> out);

}  // namespace mercer::cpu
