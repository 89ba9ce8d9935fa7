#pragma once

#include <deque>
#include <vector>

#include "ops/neighbours/neighbour_search.hpp"

namespace mercer {

/// Neighbours at several scales. Half are a target's nearest sources, and the rest its nearest in ever sparser subsets
/// that cover the same space. Beside a cluster the nearest all lie on one side, and tell much the same.
class SpreadNeighbours {
public:
    /// `sources` are contiguous float64 on the device, and must outlive this.
    SpreadNeighbours(const Backend& backend, MatrixView sources, const ProgressCallback& progress);

    /// k distinct sources for each target, on the device. k is a multiple of 8, and at most the number of sources.
    DeviceArray<Index> of(MatrixView targets, Index k, const ProgressCallback& progress) const;

private:
    struct Subset {
        explicit Subset(Matrix gathered) : points(std::move(gathered)), search(points, Distance::euclidean) {}

        Matrix points;
        NeighbourSearch search;
    };

    const Backend& backend_;
    NeighbourSearch whole_;
    std::vector<Index> order_;  ///< Of the sources, the most isolated first. Each subset is a start of it.
    std::deque<Subset> subsets_;
};

}  // namespace mercer
