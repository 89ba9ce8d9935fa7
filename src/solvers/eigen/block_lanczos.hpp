#pragma once

#include <functional>

#include "solvers/eigen/eigenpairs.hpp"
#include "solvers/linear/conjugate_gradients.hpp"

namespace mercer {

struct LanczosOptions {
    Index count = 1;
    /// On |A v - λ v| / |λ|, for each of the pairs.
    double tol = 1e-6;
    Index max_products = 300;
    /// The residual that the rounding of products leaves, given the largest |λ|. A pair within it has converged too.
    std::function<double(double largest)> noise;
    /// Called after each product with the worst residual so far. It may throw.
    std::function<void(double residual)> on_step = [](double) {};
};

struct LanczosResult {
    Eigenpairs pairs;  ///< As many as the start has columns, of which the first `count` were checked.
    Index products = 0;
    double residual = 0;  ///< The largest |A v - λ v| / |λ| of those that exceed the noise.
    bool converged = false;
};

/// The columns of the basis, for a block of this width. Their products take as many again.
constexpr Index lanczos_basis_size(Index width) { return 5 * width; }

/// The largest eigenvalues of a symmetric matrix A, with their vectors, by block Lanczos with full
/// reorthogonalisation and thick restarts (Wu and Simon), in Davidson's form: each block is the residuals of the Ritz
/// pairs that have not converged. The product of every basis vector is kept, so residuals come from no recurrence.
///
/// `start` is the first block: independent columns on the device, at least `count` of them so that no copy of a
/// repeated eigenvalue is missed. A has more rows than the basis has columns.
LanczosResult block_lanczos(const Vectors& vectors, const LinearMap& product, MatrixView start,
                            const LanczosOptions& options);

}  // namespace mercer
