#pragma once

#include <memory>

#include "ops/neighbours/list_tasks.hpp"
#include "ops/pairs/pair_operator.hpp"

namespace mercer {

/// Where the bulk of some points lies, and its size.
struct PointFrame {
    std::vector<double> centre;  ///< Medians, which outliers do not move.
    /// A power of two. It takes the sample's radius to about 2⁷, which leaves room in float16 on both sides.
    double stretch = 1;

    /// From a sample of points on the device.
    static PointFrame of(const Backend& backend, MatrixView points);
};

/// Consecutive sources on a device, arranged so that a search measures few of their distances from a target.
class SourceIndex {
public:
    virtual ~SourceIndex() = default;

    /// Takes into each list the sources that belong there. `targets` is contiguous and on the device.
    virtual void offer(const Backend& backend, const Matrix& targets, const NeighbourLists& lists,
                       const ProgressCallback& progress) const = 0;
};

/// A tree of bounding boxes, for up to `BoxTree::most_dims` features.
std::shared_ptr<const SourceIndex> make_tree_index(const Backend& backend, const Matrix& sources, Index first_source,
                                                   const ProgressCallback& progress);

/// All pairs are screened by float32 products, and the few that pass are measured. The lists have the frame's stretch.
std::shared_ptr<const SourceIndex> make_screen_index(const Backend& backend, const Matrix& sources, Index first_source,
                                                     const PointFrame& frame);

/// What a tree's search for one target costs, roughly, in the multiply-adds of a kernel sum.
constexpr double tree_operations(Index dims, Index k) { return 100.0 * static_cast<double>((k + 16) * dims * dims); }

}  // namespace mercer
