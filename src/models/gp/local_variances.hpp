#pragma once

#include <memory>

#include "models/gp/variance_estimators.hpp"
#include "solvers/linear/local_regression.hpp"

namespace mercer {

/// Posterior variances given a few neighbours of each row, which are never too small. The rows are contiguous float64
/// on the device. The search for neighbours is prepared at first use.
class LocalVariances {
public:
    static constexpr Index most_neighbours = 1024;

    /// The noise is positive, and `system` must outlive this.
    explicit LocalVariances(const KernelSystem& system) : system_(system), vectors_(system.vectors()) {}

    /// The doubt is the difference from the variance given half as many neighbours.
    VarianceEstimates estimated(MatrixView rows, Index k, const ProgressCallback& progress);

    /// The doubt is a bound on the error. For the neighbours' weights v, and r = k - A v over all the points, that
    /// error is r·A⁻¹r, which is at most Σ r² / noise. As v is sparse, r takes no product with the kernel matrix.
    VarianceEstimates bounded(MatrixView rows, Index k, const ProgressCallback& progress);

    /// In the multiply-adds of a kernel sum.
    double cost_of_bounds(Index rows, Index k) const;
    bool has_room_for(Index k) const;

private:
    struct Prepared;

    LocalRegression::Result regressed(MatrixView rows, Index k, const ProgressCallback& progress);
    std::vector<double> error_bounds(MatrixView rows, const Index* neighbours, MatrixView weights,
                                     const ProgressCallback& progress) const;

    const KernelSystem& system_;
    const Vectors& vectors_;
    std::shared_ptr<const Prepared> prepared_;
};

}  // namespace mercer
