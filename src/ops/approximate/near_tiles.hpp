#pragma once

#include <vector>

#include "ops/approximate/sorted_sum.hpp"

namespace mercer {

/// Finds the source tiles that a target tile must meet, for the rest to stay within the allowance of a sum.
///
/// Half of the allowance covers all that lies beyond a cut-off, which a tree of boxes never visits. The other half is
/// divided among the tiles within it, and those that are light or far enough for their part are dropped too.
class NearTiles {
public:
    /// `sum` must outlive this.
    explicit NearTiles(const SortedSum& sum);

    /// In ascending order. Threads may call this at once.
    std::vector<int> of(Index target_tile) const;

private:
    struct Candidate {
        int tile;
        double least_metric;
    };

    void search(const Extent* box, Index level, Index node, std::vector<Candidate>& found) const;

    const SortedSum& sum_;
    double cut_off_;
    /// The boxes of the source tiles, then those of pairs of them, and so on up to one.
    std::vector<RunExtents> levels_;
    /// For each source tile, the largest part of a column's allowance that it takes per unit of kernel value.
    std::vector<double> loads_;
};

}  // namespace mercer
