#include "ops/approximate/sorted_points.hpp"

#include <algorithm>
#include <cmath>

#include "ops/device/tasks.hpp"
#include "ops/pairs/kernel_ops.hpp"

namespace mercer {
namespace {

/// Where most of a column's values lie.
struct Bulk {
    Index column;
    double median;
    double width;
};

Bulk bulk_of(const Matrix& sample, Index column) {
    std::vector<double> values(sample.rows());
    for (Index row = 0; row < sample.rows(); ++row) values[row] = sample(row, column);
    std::ranges::sort(values);
    const Index trimmed = sample.rows() / 32;
    const double width = values[sample.rows() - 1 - trimmed] - values[trimmed];
    return {column, values[sample.rows() / 2], width > 0 ? width : values.back() - values.front()};
}

/// A Hilbert curve over the widest columns. Its cube fits the bulk of the points, so that outliers do not coarsen its
/// cells.
HilbertCurve curve_through(const Backend& backend, MatrixView points) {
    constexpr Index sampled_points = 256;
    const Matrix sample = sample_rows(backend, points, sampled_points, MemorySpace());
    std::vector<Bulk> bulks(points.cols());
    for (Index column = 0; column < points.cols(); ++column) bulks[column] = bulk_of(sample, column);
    std::ranges::stable_sort(bulks, std::greater(), &Bulk::width);

    HilbertCurve curve;
    curve.axes = static_cast<int>(std::min<Index>(points.cols(), HilbertCurve::most_axes));
    curve.bits = std::min(64 / curve.axes, 31);
    const double side = 8 * bulks.front().width;
    curve.cells_per_unit = side > 0 ? std::ldexp(1.0, curve.bits) / side : 0;
    for (int axis = 0; axis < curve.axes; ++axis) {
        curve.columns[axis] = bulks[axis].column;
        // A third of the side is far from the cuts of every level, so a narrow column there is not split by a coarse
        // level.
        curve.corner[axis] = bulks[axis].median - side / 3;
    }
    return curve;
}

}  // namespace

RunExtents RunExtents::joined(Index count) const {
    RunExtents result{cols, std::vector<Extent>(divide_up(runs(), count) * cols)};
    for (Index run = 0, end = runs(); run < end; ++run) {
        Extent* joint = &result.extents[run / count * cols];
        for (Index col = 0; col < cols; ++col) joint[col].include((*this)[run][col]);
    }
    return result;
}

SortedPoints::SortedPoints(const Backend& backend, MatrixView unsorted, const std::function<void()>& poll)
    : curve(curve_through(backend, unsorted)),
      order(backend, unsorted.rows()),
      points(backend.scratch_matrix(unsorted.dtype(), unsorted.rows(), unsorted.cols())) {
    const SpatialOps& ops = backend.spatial();
    ops.sort(curve, unsorted, order.data(), poll);
    backend.run(tasks::GatherRows{unsorted, order.data(), points.mutable_view()});
    tiles = {points.cols(), ops.extents(points, TileLists::size)};
    poll();
}

Matrix sample_rows(const Backend& backend, MatrixView rows, Index count, MemorySpace space) {
    const Index step = divide_up(rows.rows(), count);
    const Index first = (step - 1) / 2;
    const MatrixView spaced(rows.row_range(first, 1).data(), rows.dtype(), divide_up(rows.rows() - first, step),
                            rows.cols(), step * rows.row_stride(), rows.col_stride(), rows.space());
    Matrix sample = space.is_host() ? Matrix(rows.dtype(), spaced.rows(), rows.cols())
                                    : backend.scratch_matrix(rows.dtype(), spaced.rows(), rows.cols());
    backend.copy(spaced, sample.mutable_view());
    return sample;
}

}  // namespace mercer
