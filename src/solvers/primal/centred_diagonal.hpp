#pragma once

#include "ops/linear/design_matrix.hpp"

namespace mercer {

/// For each problem k, Xᵀ diag(curvatures(:, k)) X + diag(ridge(:, k)).
struct Hessians {
    MatrixView curvatures;
    MatrixView ridge;
    PerProblem curved_rows;  ///< How many of the curvatures are not 0, on all the ranks.
};

/// Jacobi's preconditioner for the features less their weighted means. It eliminates the constant feature exactly,
/// which counts, pixels and other positive features all resemble.
class CentredDiagonal {
public:
    CentredDiagonal(const DesignMatrix& x, Index problems);

    /// Takes the features' moments under these curvatures, in two passes over the rows.
    void measure(MatrixView curvatures) const;
    /// From the last moments, and this ridge.
    void prepare(const Hessians& hessians) const;
    /// out = P⁻¹ r.
    void apply(MatrixView r, MutableMatrixView out) const;

private:
    PerProblem ridge_factors(const Hessians& hessians) const;
    template <class View>
    View constant_row(View view) const {
        return view.row_range(x_.cols() - 1, 1);
    }

    const DesignMatrix& x_;
    Vectors vectors_;
    ColumnMatrix first_moments_;
    ColumnMatrix second_moments_;
    ColumnMatrix shifts_;  ///< Minus the means, in units of the constant feature, whose own is 0.
    ColumnMatrix diagonal_;
    ColumnMatrix per_problem_;  ///< One row.
};

}  // namespace mercer
