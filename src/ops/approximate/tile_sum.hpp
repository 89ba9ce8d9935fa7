#pragma once

#include "ops/approximate/near_tiles.hpp"

namespace mercer {

/// A sum of any decaying kernel over the pairs of tiles that are near each other.
class TileSum {
public:
    /// `sum` must outlive this. The lists of tiles take at most about `bytes` at a time.
    TileSum(const SortedSum& sum, Index bytes) : sum_(sum), near_(sum), bytes_(bytes) {}

    /// In multiply-adds, estimated from a sample of the target tiles.
    double cost() const;
    /// Adds to float64 sums in the order of the sorted targets.
    void add_to(const Backend& backend, MutableMatrixView sums, const ProgressCallback& progress) const;

private:
    struct Lists;

    double cost_per_tile_pair() const;
    Lists lists_for(const Backend& backend, Range target_tiles) const;

    const SortedSum& sum_;
    NearTiles near_;
    Index bytes_;
};

}  // namespace mercer
