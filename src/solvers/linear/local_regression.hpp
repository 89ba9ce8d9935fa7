#pragma once

#include <vector>

#include "ops/device/vectors.hpp"
#include "ops/neighbours/neighbour_search.hpp"

namespace mercer {

/// Conditions a Gaussian process at each target on the noisy values of its k nearest sources alone (local kriging).
/// Nearness is measured in the length scales of the kernel's narrowest factor.
class LocalRegression {
public:
    /// With a row for each target, on the device.
    struct Result {
        DeviceArray<Index> neighbours;  ///< Nearest first, and -1 where there are fewer than k.
        Matrix weights;
        Matrix variances;  ///< Without the target's own noise. They are never below those given all the sources.
    };

    /// `sources` are contiguous and `noise` is positive, with a row for each. Both are float64 on the device, and must
    /// outlive this. Given `features` f of the same form, the covariance is k(a, b) - f_a·f_b, and target j must be
    /// source j.
    LocalRegression(const Backend& backend, const Kernel& kernel, MatrixView sources, MatrixView noise,
                    MatrixView features = {});

    /// For float64 targets on the device. `among` takes target j to be source j.
    Result at(MatrixView targets, Index k, Among among, const ProgressCallback& progress) const;
    /// The same for k given sources a target.
    Result on(MatrixView targets, const DeviceArray<Index>& neighbours, Index k,
              const ProgressCallback& progress) const;

    /// The coordinates in which nearness is Euclidean. They may be the very rows that are given.
    MatrixView mapped_sources() const { return sets_[narrowest_].mapped_points().coordinates; }
    Matrix mapped(MatrixView targets) const { return mapped(targets, sets_[narrowest_]); }

    /// For each target, in the multiply-adds of a kernel sum.
    static double operations(const Backend& backend, const Kernel& kernel, MatrixView sources, Index k,
                             Index features = 0);
    /// The least working memory.
    static Index bytes(Index k);

private:
    Matrix mapped(MatrixView targets, const PointSet& set) const;

    const Backend& backend_;
    Kernel kernel_;
    Factors factors_;
    MatrixView sources_;
    MatrixView noise_;
    MatrixView features_;
    std::vector<PointSet> sets_;  ///< One for each factor.
    Index narrowest_;
    NeighbourSearch search_;
};

}  // namespace mercer
