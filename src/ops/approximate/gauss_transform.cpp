#include "ops/approximate/gauss_transform.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/approximate/gauss_transform_ops.hpp"

// Half of the tolerance goes to the spacing of the grid, whose error is relative to each kernel value. The other half
// goes to errors that are not: the ends of the bumps, and rounding. Lengths are in length scales.

namespace mercer {
namespace {

using std::numbers::pi;

/// The integrand of a pair is its kernel value times a normal density of deviation 1/2. By Poisson's summation
/// formula, nodes h apart integrate that with a relative error under 2q / (1 - q), where q = exp(-π² / 2h²).
double spacing_for(double relative_error, Index dims) {
    const double per_axis = std::expm1(std::log1p(relative_error) / static_cast<double>(dims));
    return pi / std::sqrt(2 * std::log1p(2 / per_axis));
}

/// Along one axis a pair misses the two tails of each of its bumps, beyond R = width × h / 2. Each tail is under the
/// geometric series √(2/π) h exp(-R²) Σ exp(-2Rhk).
double truncation_error(double spacing, int width) {
    const double radius = 0.5 * width * spacing;
    return 4 * std::sqrt(2 / pi) * spacing * std::exp(-radius * radius) / -std::expm1(-2 * radius * spacing);
}

/// The grid over the nodes that are within half a window of both sides' boxes, if it has at most `most_places`.
std::optional<GaussianGrid> lay_out(const SortedSum& sum, double spacing, int width, Index most_places) {
    const std::vector<Extent> targets = sum.targets.tiles.overall();
    const std::vector<Extent> sources = sum.sources.tiles.overall();
    const Index dims = std::ssize(sources);
    const double nodes_per_unit = std::sqrt(2 * std::numbers::ln2 * sum.profile.gain) / spacing;
    GaussianGrid grid{.squared_spacing = spacing * spacing};
    double places = 1;
    for (Index column = 0; column < dims; ++column) {
        const double low = std::max(targets[column].low, sources[column].low);
        const double high = std::min(targets[column].high, sources[column].high);
        const double nodes = std::max(std::floor((high - low) * nodes_per_unit) + width + 1, 1.0);
        const bool is_last = column == dims - 1;
        places *= is_last ? nodes + GaussianGrid::row_padding : nodes;
        if (!(nodes < 0x1p30 && places <= static_cast<double>(most_places))) return std::nullopt;
        grid.axes[is_last ? 2 : column] = {column, static_cast<int>(nodes), width, low, nodes_per_unit};
    }
    return grid;
}

/// Rounding moves a position by a few units in the last place of the axis's length, and the kernel's derivative is
/// under 1. Every source may also round each node, and a target's weights on the nodes add up to less than 4.
double rounding_error(const GaussianGrid& grid, Index sources) {
    double error = 2 * GaussTransformOps::resolution * static_cast<double>(sources);
    for (const GridAxis& axis : grid.axes) error += 0x1p-50 * (axis.nodes + axis.width);
    return error;
}

}  // namespace

std::optional<GaussTransform> GaussTransform::plan(const SortedSum& sum, Index bytes) {
    const Index dims = sum.sources.points.cols();
    if (sum.profile.metric != Metric::squared || sum.profile.shape != ProfileShape::gaussian || dims > 3)
        return std::nullopt;

    const double spacing = spacing_for(sum.tol / 2, dims);
    const double allowance = sum.least_allowance() / 2;
    for (int width = 2; width <= GaussianGrid::most_width; ++width) {
        // What one axis misses is multiplied by the others' factors, which come to at most 1 + tol / 2.
        const double missed = static_cast<double>(dims) * truncation_error(spacing, width) * (1 + sum.tol / 2);
        if (missed > allowance) continue;
        const std::optional<GaussianGrid> grid =
            lay_out(sum, spacing, width, bytes / GaussTransformOps::bytes_per_node);
        if (!grid) break;
        if (missed + rounding_error(*grid, sum.sources.points.rows()) <= allowance) return GaussTransform(sum, *grid);
    }
    return std::nullopt;
}

double GaussTransform::cost_per_point(const Backend& backend) const {
    const GaussTransformCost costs = backend.gauss_transforms().cost();
    return costs.per_point + costs.per_window_node * grid_.axes[0].width * grid_.axes[1].width * grid_.axes[2].width;
}

double GaussTransform::cost(const Backend& backend) const {
    const Index points = sum_->sources.points.rows() + sum_->targets.points.rows();
    return sum_->weights.cols() *
           (points * cost_per_point(backend) + grid_.places() * backend.gauss_transforms().cost().per_grid_node);
}

void GaussTransform::add_to(const Backend& backend, MutableMatrixView sums, const ProgressCallback& progress) const {
    const MatrixView sources = sum_->sources.points;
    const MatrixView targets = sum_->targets.points;
    const Index step = static_cast<Index>(backend.operations_per_slice() / cost_per_point(backend)) + 1;
    const auto all_rows = static_cast<double>(sums.cols() * (sources.rows() + targets.rows()));
    Index rows_done = 0;
    const auto in_slices = [&](Index count, const std::function<void(Index, Index)>& work) {
        for (Index first = 0; first < count; first += step) {
            const Range rows = piece_at(first, step, count);
            work(rows.first, rows.count);
            backend.finish();
            rows_done += rows.count;
            progress(static_cast<double>(rows_done) / all_rows);
        }
    };

    const double node_weight = std::pow(2 / pi * grid_.squared_spacing, 0.5 * static_cast<double>(sources.cols()));
    const Index bytes = grid_.places() * GaussTransformOps::bytes_per_node;
    const std::shared_ptr<void> nodes = backend.allocate(bytes);
    for (Index r = 0; r < sums.cols(); ++r) {
        const double mass = sum_->masses[r];
        if (mass == 0) continue;
        const MatrixView weights = sum_->weights.view().col_range(r, 1);
        backend.zero(nodes.get(), bytes);
        in_slices(sources.rows(), [&](Index first, Index count) {
            backend.gauss_transforms().spread(grid_, sources.row_range(first, count), weights.row_range(first, count),
                                              mass, nodes.get());
        });
        in_slices(targets.rows(), [&](Index first, Index count) {
            backend.gauss_transforms().collect(grid_, nodes.get(), targets.row_range(first, count),
                                               sum_->plan.factor * node_weight * mass,
                                               sums.col_range(r, 1).row_range(first, count));
        });
    }
}

}  // namespace mercer
