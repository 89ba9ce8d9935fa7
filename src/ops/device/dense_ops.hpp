#pragma once

#include <vector>

#include "ops/pairs/block_ops.hpp"

namespace mercer {

/// Plain linear algebra. Views are float64 and on the device. Sums have a fixed order.
class DenseOps {
public:
    virtual ~DenseOps() = default;

    /// out(0, r) = Σ_i a(i, r) b(i, r), or Σ_i a(i, r) if `b` is empty. The views may have any strides.
    virtual void column_dots(MatrixView a, MatrixView b, MutableMatrixView out) const = 0;

    // Matrices, whose rows or whose columns are contiguous. The first call loads the device's BLAS.

    /// out = factor × a b + keep × out, where `a` has at least one column. All three may be float32 instead.
    virtual void multiply(double factor, MatrixView a, MatrixView b, double keep, MutableMatrixView out) const = 0;
    /// The lower triangle of `out`, whose columns are contiguous, += factor × a aᵀ.
    virtual void add_gram(double factor, MatrixView a, MutableMatrixView out) const = 0;
    /// Replaces the lower triangle of a symmetric matrix with contiguous columns by L, where L Lᵀ is the matrix.
    /// Returns whether it was positive definite.
    virtual bool factorise(MutableMatrixView matrix) const = 0;
    /// x = L⁻¹ x, or L⁻ᵀ x if `transpose`, for L from `factorise`.
    virtual void solve_triangular(MatrixView lower, bool transpose, MutableMatrixView x) const = 0;
    /// The eigenvalues, ascending, of a symmetric matrix with contiguous columns, of which it reads the lower triangle.
    /// The eigenvectors replace the columns. It takes twice the matrix's memory besides.
    virtual std::vector<double> diagonalise(MutableMatrixView matrix) const = 0;
    /// The largest matrix that should be factorised in one call. Larger ones go by panels of this width.
    virtual Index panel_width() const = 0;
};

/// A view of one column or one row, repeated to fill rows × cols.
inline MatrixView repeated(MatrixView view, Index rows, Index cols) {
    return {view.data(),
            view.dtype(),
            rows,
            cols,
            view.rows() == 1 ? 0 : view.row_stride(),
            view.cols() == 1 ? 0 : view.col_stride(),
            view.space()};
}

/// The diagonal of a square matrix, as a column.
template <class Void>
BasicMatrixView<Void> diagonal_of(BasicMatrixView<Void> view) {
    return {view.data(), view.dtype(), view.rows(), 1, view.row_stride() + view.col_stride(), 1, view.space()};
}

/// A view as BLAS takes it: a column-major matrix with this leading dimension, or the transpose of one.
struct BlasLayout {
    bool transposed;
    Index leading;

    static BlasLayout of(MatrixView view) {
        const Index rows = view.rows() > 1 ? view.rows() : 1;
        if (rows == 1 || view.row_stride() == 1) {
            if (view.cols() <= 1) return {false, rows};
            if (view.col_stride() >= rows) return {false, view.col_stride()};
        }
        return {true, view.row_stride()};
    }
};

}  // namespace mercer
