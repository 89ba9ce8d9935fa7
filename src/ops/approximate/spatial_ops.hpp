#pragma once

#include <functional>
#include <vector>

#include "core/numeric.hpp"
#include "math/hilbert_curve.hpp"

namespace mercer {

/// Some values of one column.
struct Extent {
    double low = infinity;
    double high = -infinity;
    double mass = 0;  ///< The sum of their magnitudes.

    MERCER_PORTABLE static Extent of(double value) { return {value, value, value < 0 ? -value : value}; }

    MERCER_PORTABLE void include(const Extent& other) {
        low = other.low < low ? other.low : low;
        high = other.high > high ? other.high : high;
        mass += other.mass;
    }
};

/// What it takes to sort and measure both sides of a sum, in the time of a multiply-add of the exact sum.
struct SortingCost {
    double per_call = 0;
    double per_point = 0;
};

/// Puts points in spatial order, and measures runs of them. Views and orders are on the device. Views may have any
/// type and strides.
class SpatialOps {
public:
    virtual ~SpatialOps() = default;

    /// The most working memory that `sort` takes for each point.
    static constexpr Index sort_bytes_per_point = 40;

    virtual SortingCost cost() const = 0;

    /// Fills `order` with the rows as the curve meets them, ties by row. A long sort calls `poll`, which may throw.
    virtual void sort(const HilbertCurve& curve, MatrixView points, Index* order,
                      const std::function<void()>& poll) const = 0;

    /// Fills `order` with the places of `count` keys, by key and then by place, and starts[g] with where key g begins
    /// in it, up to g = `groups`. A key is under `groups`, which is under 2^31. Those of -1 come last, in any order.
    virtual void group(const Index* keys, Index count, Index groups, Index* starts, Index* order) const = 0;

    /// The extent of every column, for one run of `run` rows after another.
    virtual std::vector<Extent> extents(MatrixView values, Index run) const = 0;
};

}  // namespace mercer
