#pragma once

#include <functional>
#include <vector>

#include "ops/approximate/spatial_ops.hpp"
#include "ops/device/backend.hpp"

namespace mercer {

/// The extents of the columns of a matrix, over each run of its rows.
struct RunExtents {
    Index cols = 0;
    std::vector<Extent> extents;

    Index runs() const { return std::ssize(extents) / cols; }
    const Extent* operator[](Index run) const { return &extents[run * cols]; }
    /// With every `count` runs joined into one.
    RunExtents joined(Index count) const;
    std::vector<Extent> overall() const { return joined(runs()).extents; }
};

/// A copy of some points on a device, in the order of a Hilbert curve, so that a tile of them is compact.
struct SortedPoints {
    /// `poll` is called now and then, and may throw.
    SortedPoints(const Backend& backend, MatrixView unsorted, const std::function<void()>& poll);

    HilbertCurve curve;
    DeviceArray<Index> order;  ///< Where each point came from.
    Matrix points;
    RunExtents tiles;
};

/// A contiguous copy in `space` of at most `count` evenly spaced rows.
Matrix sample_rows(const Backend& backend, MatrixView rows, Index count, MemorySpace space);

}  // namespace mercer
