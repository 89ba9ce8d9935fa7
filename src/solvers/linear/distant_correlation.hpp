#pragma once

#include "solvers/linear/kernel_system.hpp"
#include "solvers/linear/local_regression.hpp"

namespace mercer {

/// A point's innovation is its value less its local regression, over the deviation of that. Vecchia's approximation
/// takes innovations to be uncorrelated, so their correlations are its errors. This is the upper decile of their sizes,
/// between random pairs: a mean would depend on the few pairs that are close.
///
/// `points` are the system's in a random order, and `regressions` are of the first few on others, given `features`.
double distant_correlation(const KernelSystem& system, MatrixView points, MatrixView features,
                           const LocalRegression::Result& regressions, const ProgressCallback& progress);

}  // namespace mercer
