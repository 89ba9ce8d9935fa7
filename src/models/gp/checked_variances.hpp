#pragma once

#include <functional>
#include <vector>

#include "models/gp/local_variances.hpp"

namespace mercer {

/// The posterior variances that solves give.
struct SolvedVariances {
    /// For float64 rows on the device, with `noise`, and too large by at most the fraction `tol`.
    std::function<std::vector<double>(MatrixView rows, double tol)> at;
    std::function<double(Index rows)> cost;  ///< In the multiply-adds of a kernel sum.
    double noise = 0;
};

/// The same variances for contiguous float64 rows on the device, such that their roots have a relative error of `tol`.
///
/// It takes the cheapest estimator that is within half of that at some random rows, or else the one that misses fewest.
/// The rows with the most doubt are then solved too, in growing batches, until a whole batch is within it. Where no
/// estimator pays, all are solved. The noise is positive.
std::vector<double> checked_variances(const KernelSystem& system, LocalVariances& local, MatrixView rows, double tol,
                                      const SolvedVariances& solved, const ProgressCallback& progress);

}  // namespace mercer
