#pragma once

#include <span>
#include <vector>

#include "ops/pairs/kernel_ops.hpp"

// The vector loops over pairs of packed points, each for one thread.
//
// Points are packed in panels, one vector wide: coordinate k of point p lies at
// (p / lanes × dims + k) × lanes + p % lanes. One side of a loop (`columns`) runs along the vector lanes, in
// tiles of `panels_per_tile` panels; the other (`rows`) is broadcast, in blocks of `rows_per_block`.

namespace mercer::cpu {

inline constexpr Index panels_per_tile = 3;
inline constexpr Index rows_per_block = 64;
/// Coordinates are added up in runs of this many, which keeps a tile in the first-level cache and the error small.
/// A distance may be many length scales, which multiplies its error, so its runs are shorter.
constexpr Index dims_per_run(Metric metric) { return metric == Metric::product ? 64 : 32; }

/// The name of the instruction set in use, and the width of its vectors.
const char* instruction_set();
Index lanes(DType dtype);

/// Packed rows that were mostly zeros, as `origin` plus a few entries each. Their products are then
/// <origin, b> + a short sum.
struct ShortRows {
    std::vector<double> origin;  ///< The point 0, packed.
    std::vector<Index> starts = {0};
    std::vector<int> coordinates;
    std::vector<double> values;
};

/// `rows.first` is a multiple of `rows_per_block`, and `columns.first` of the tile width.
struct PairBlock {
    const KernelPlan& plan;
    const PackedPoints& row_points;
    Range rows;
    const PackedPoints& column_points;
    Range columns;
    const ShortRows* short_rows = nullptr;  ///< Another form of `row_points`, for a plan by products.
};

/// Where a loop adds up: entry (r, j) is for column `columns.first` + j. `stride` covers whole tiles.
struct Totals {
    double* values = nullptr;
    Index stride = 0;
};

/// Weights in the plan's type, `columns` to a point.
struct Weights {
    const void* values = nullptr;
    Index columns = 1;
};

/// totals(r, j) += Σ_i weights(i, r) k(row i, column j).
void add_pair_sums(const PairBlock& pairs, Weights weights, Totals totals);

/// The same for one weight column, and row_totals[i] += Σ_j column_weights[j] k(row i, column j) too.
/// `column_weights` is padded with zeros to whole tiles.
void add_mutual_pair_sums(const PairBlock& pairs, Weights weights, Totals totals, Weights column_weights,
                          double* row_totals);

/// For a profile with a tail, and one column of log₂ weights: adds the sum to totals(0, j) × 2^totals(1, j).
void add_pair_log_sums(const PairBlock& pairs, Weights log_weights, Totals totals);

/// For one weight column: totals(k, j) += Σ_i weights(i) cofactors(i, j) derivative(s_ij) δ_k, with the δ of
/// `KernelPlan::gradient_factor`. Empty cofactors are 1.
void add_pair_gradients(const PairBlock& pairs, Weights weights, MatrixView cofactors, Totals totals);

/// out[i][j] = k(row i, column j), in the plan's type.
void store_pairs(const PairBlock& pairs, std::span<void* const> out);

/// `KernelOps::screen`, with the targets as rows. `columns.first` is a multiple of 32.
void screen_pairs(const PairBlock& pairs, const float* row_bounds, const float* column_bounds, PairMask mask);

}  // namespace mercer::cpu
