#pragma once

#include <optional>
#include <vector>

#include "solvers/linear/cholesky.hpp"
#include "solvers/primal/centred_diagonal.hpp"

namespace mercer {

/// Finds Newton's directions by truncated conjugate gradients, with one pass over the rows a step for all the problems.
///
/// The preconditioner is the diagonal at first. Whenever a problem's steps have cost as much as a Cholesky factor of
/// its Hessian would, it gets that factor, which also serves the Hessians that follow. So few features are solved
/// directly however they are scaled, and many never are.
class NewtonSystem {
public:
    NewtonSystem(const DesignMatrix& x, Index problems, bool has_room_for_factors);

    /// Sets `direction` to about -H⁻¹ gradient in the live columns, and to 0 in the others.
    void solve(const Hessians& hessians, MatrixView gradient, Problems live, const ColumnMatrix& direction);

private:
    /// Adds a step to what problem k has spent, and returns whether it got a new factor for that.
    bool charge_step(const Hessians& hessians, Index k);
    Problems without_factors(Problems live) const;
    /// Returns each column's r · P⁻¹ r.
    std::vector<double> precondition(Problems live) const;

    const DesignMatrix& x_;
    Vectors vectors_;
    bool has_room_for_factors_;
    std::vector<std::optional<Cholesky>> factors_;
    PerProblem spent_ = {};  ///< Multiply-adds since the last factorisation.
    CentredDiagonal diagonal_;
    Index steps_until_moments_ = 0;
    ColumnMatrix residual_;
    ColumnMatrix preconditioned_;
    ColumnMatrix search_;
    ColumnMatrix product_;
};

}  // namespace mercer
