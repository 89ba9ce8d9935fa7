#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ops/device/vectors.hpp"
#include "solvers/linear/lanczos.hpp"

namespace mercer {

/// Sets `out` to a matrix times `in`. Both are contiguous float64 on the device, with one column per vector.
using LinearMap = std::function<void(MatrixView in, MutableMatrixView out)>;

/// A symmetric positive definite matrix A, known only by its products.
struct LinearSystem {
    LinearMap product;
    /// A cheaper A, such as one in float32. If given it takes the steps, for as long as `product` confirms their gain.
    LinearMap low_precision_product = {};
    /// P⁻¹, for some positive definite P near A.
    LinearMap preconditioner = {};
};

struct CgOptions {
    /// On |b - A x| / |b|, in every column. With 0, all `max_steps` are taken.
    double tol = 1e-4;
    Index max_steps = 1000;
    /// Whether x holds a first guess. Otherwise it starts at 0.
    bool warm_start = false;
    /// Called after each step, counted from 1, with the recurrence's |b - A x| / |b| of each column. It may throw.
    std::function<void(Index step, std::span<const double> residuals)> on_step = {};
    /// Each column's error, to stand everywhere in place of |b - A x| / |b|. It is given r = b - A x and r·P⁻¹r, and
    /// should be about proportional to r.
    std::function<std::vector<double>(MatrixView r, std::span<const double> rho)> measure = {};
};

struct CgResult {
    Index steps = 0;
    double residual = 0;  ///< The worst column's |b - A x| / |b|, computed afresh by `product`.
    bool converged = false;
    bool indefinite = false;             ///< Whether it stopped at a direction of curvature 0 or less.
    Matrix residuals;                    ///< b - A x.
    std::vector<LanczosMatrix> lanczos;  ///< Of P⁻¹A, from each column's first residual.
};

/// Solves A x = b for every column by preconditioned conjugate gradients. `b` and `x` are contiguous float64 on the
/// device. Whenever the recurrence claims success the residual is computed afresh, and the steps start again from it
/// unless it passes, or has stopped falling. Throws `InvalidArgument` if b or a product is not finite.
CgResult conjugate_gradients(const Vectors& vectors, const LinearSystem& system, MatrixView b, MutableMatrixView x,
                             const CgOptions& options);

/// The fraction of the way from a relative residual of 1 to `tol`, for a progress bar.
double fraction_done(std::span<const double> residuals, double tol);

}  // namespace mercer
