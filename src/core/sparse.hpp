#pragma once

#include <span>

#include "core/numeric.hpp"
#include "mercer/sparse.hpp"

namespace mercer {

/// Throws `InvalidArgument` unless the arrays fit together as `SparseView` says.
void check_layout(const SparseView& x);

SparseMatrix gather_rows(const SparseView& x, std::span<const Index> rows, DType dtype);

SparseMatrix transposed(const SparseView& x);
/// Without the entries beyond that many columns.
SparseMatrix first_columns(const SparseView& x, Index cols);

inline SparseView row_range(SparseView x, Range rows) {
    x.row_starts = x.row_starts.subspan(rows.first, rows.count + 1);
    return x;
}

/// Whether the fused loops over dense rows outrun sparse ones, in memory that is still in proportion to the data.
constexpr bool is_better_dense(Index rows, Index cols, Index entries) {
    constexpr Index always_dense_cols = 512;
    constexpr Index most_places_per_entry = 32;
    return cols <= always_dense_cols || rows * cols <= most_places_per_entry * entries;
}
inline bool is_better_dense(const SparseView& x) { return is_better_dense(x.rows(), x.cols, x.values.rows()); }

}  // namespace mercer
