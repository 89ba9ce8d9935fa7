#pragma once

#include "ops/linear/column_matrix.hpp"
#include "ops/linear/product_tasks.hpp"

// One thread's part of the products of `RowBlock`, over some rows.

namespace mercer::cpu {

void multiply_rows(const tasks::DesignRows& x, Range rows, MatrixView w, Problems live, MutableMatrixView out);

/// out(:, k) += Σ_i weights(i, k) x_i, with x_i's entries squared if asked, and times x_i · v(:, k) unless v is empty.
void add_weighted_rows(const tasks::DesignRows& x, Range rows, MatrixView weights, bool squares, MatrixView v,
                       Problems live, MutableMatrixView out);

/// The lower triangle of `out` += Σ_i weights(i, 0) x_i x_iᵀ, for sparse rows.
void add_outer_products(const tasks::DesignRows& x, Range rows, MatrixView weights, MutableMatrixView out);

}  // namespace mercer::cpu
