#pragma once

#include <vector>

#include "solvers/linear/preconditioner.hpp"

namespace mercer {

/// Normal draws whose covariance is C = A - diag(excess), for a kernel system's A, by products alone.
///
/// With a preconditioner P and z of covariance P, a draw is √(C P⁻¹) z (Chow and Saad). The root is a polynomial that
/// is 0 at 0, so C may be singular, and the draws have nothing outside its range.
class NormalDraws {
public:
    /// Their covariance is within `tol` × A of C. `excess` is a column on the device, and no more than the noise. It
    /// and `system` must outlive this. Throws `IllConditioned`.
    NormalDraws(const KernelSystem& system, MatrixView excess, double tol, const ProgressCallback& progress);

    /// A column for each, on the device.
    Matrix next(Index count, RandomBits& bits, const ProgressCallback& progress) const;

private:
    const KernelSystem& system_;
    const Vectors& vectors_;
    MatrixView excess_;
    std::unique_ptr<const Preconditioner> preconditioner_;
    std::optional<double> far_error_;
    double largest_ = 0;          ///< No eigenvalue of C P⁻¹ exceeds it.
    std::vector<double> series_;  ///< The root's Chebyshev coefficients, from 0 to there.
};

}  // namespace mercer
