#pragma once

#include <functional>

#include "solvers/linear/conjugate_gradients.hpp"

namespace mercer {

/// The loss |r(x)|²/2 around one point, where r has the Jacobian J.
struct Linearisation {
    double loss = 0;
    Matrix gradient;   ///< Jᵀ r.
    LinearMap normal;  ///< Jᵀ J.
};

/// x is one contiguous float64 column on the device, which every rank holds whole. It outlives the result.
using LeastSquares = std::function<Linearisation(MatrixView x)>;

struct LevenbergMarquardtOptions {
    Index max_iterations = 100;
    /// It has converged once three steps in a row each lower the loss by less than this fraction of it.
    double tol = 1e-4;
    /// Called after every product with JᵀJ, with the number of steps so far. It may throw.
    std::function<void(Index iterations)> on_product = {};
};

struct LevenbergMarquardtResult {
    Index iterations = 0;
    double gain = 0;  ///< The fraction of the loss that the last step removed.
    bool converged = false;
};

/// Minimises the loss from and into `x`. Each step solves (JᵀJ + damping I) step = -Jᵀ r roughly, by conjugate
/// gradients, so J is never stored. `vectors` are for x, which no ranks share.
LevenbergMarquardtResult levenberg_marquardt(const Vectors& vectors, const LeastSquares& problem, MutableMatrixView x,
                                             const LevenbergMarquardtOptions& options);

}  // namespace mercer
