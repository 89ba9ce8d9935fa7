#pragma once

#include <span>

#include "models/regression/solver_choice.hpp"

namespace mercer {

/// Whether the device has room to diagonalise the system's matrix.
bool least_squares_fits(const KernelSystem& system);

/// For a matrix A that is singular or indefinite: x = S (S A S)⁺ S b, by the eigenvectors of the stored matrix. S² is
/// the diagonal of `row_weights`, which are positive.
SolveSummary solve_by_least_squares(const KernelSystem& system, std::span<const double> row_weights, MatrixView b,
                                    MutableMatrixView x, double tol, const ProgressCallback& progress);

}  // namespace mercer
