#include "ops/neighbours/neighbour_search.hpp"

#include <algorithm>

#include "ops/device/tasks.hpp"

namespace mercer {
namespace {

enum class Side : std::uint8_t { targets, sources };

Index measured_dims(Index features, Distance metric) { return metric == Distance::cosine ? features + 2 : features; }

/// Checked points on the device, whose Euclidean distances are in the order of the metric's.
Matrix measured_points(const Backend& backend, MatrixView rows, Index first_row, Side side, Distance metric) {
    Matrix points = backend.resident(rows, rows.dtype());
    checked_spread(backend, points, nullptr, {side == Side::targets ? "targets" : "sources", first_row});
    if (metric == Distance::euclidean) return points;
    Matrix directions = backend.scratch_matrix(DType::float64, rows.rows(), measured_dims(rows.cols(), metric));
    backend.run(tasks::ToDirections{points, rows.cols() + static_cast<Index>(side), directions.mutable_view()});
    return directions;
}

/// The most working memory of a point, from its upload to its place in an index.
Index bytes_per_point(MatrixView rows, Distance metric) {
    const Index dims = measured_dims(rows.cols(), metric);
    const Index indexed = dims <= BoxTree::most_dims ? 20 * dims + 64 : 4 * round_up(dims, 16) + 16;
    return rows.cols() * size_of(rows.dtype()) + (metric == Distance::cosine ? 8 * dims : 0) + indexed;
}

/// With its list and its results.
Index bytes_per_target(const NeighbourQuery& query, Distance metric) {
    return bytes_per_point(query.targets, metric) + query.distances.cols() * 2 * Index{sizeof(Neighbour)};
}

/// Without their entries.
NeighbourLists lists_for(const NeighbourQuery& query, double stretch) {
    return {.targets = query.distances.rows(),
            .k = query.distances.cols(),
            .stretch = stretch,
            .first_target = query.first_target,
            .skips_own_row = query.among != Among::all,
            .skips_later_rows = query.among == Among::earlier};
}

/// `fill` writes the answers on the device, from where they reach the query's arrays.
void answer(const Backend& backend, const NeighbourQuery& query, Distance metric,
            const std::function<void(const NeighbourResults&)>& fill) {
    const bool is_local = query.distances.space() == backend.space();
    const auto staged =
        is_local ? DeviceArray<Index>() : DeviceArray<Index>(backend, query.distances.rows() * query.distances.cols());
    on_device(backend, query.distances, false, [&](MutableMatrixView distances) {
        fill({metric == Distance::cosine, distances, is_local ? query.indices : staged.data()});
    });
    if (!is_local) backend.download(staged.data(), query.indices, staged.size() * Index{sizeof(Index)});
    backend.finish();
}

/// The fraction of `total` rows that is done, when `fraction` of `rows` is.
double overall(Range rows, double fraction, Index total) {
    return (static_cast<double>(rows.first) + fraction * static_cast<double>(rows.count)) / static_cast<double>(total);
}

}  // namespace

NeighbourSearch::Indexed NeighbourSearch::index_of(const Backend& backend, Range rows, const PointFrame* frame,
                                                   const ProgressCallback& progress) const {
    const Matrix points =
        measured_points(backend, sources_.row_range(rows.first, rows.count), rows.first, Side::sources, metric_);
    Indexed indexed{frame != nullptr ? *frame : PointFrame::of(backend, points), nullptr};
    indexed.index = points.cols() <= BoxTree::most_dims ? make_tree_index(backend, points, rows.first, progress)
                                                        : make_screen_index(backend, points, rows.first, indexed.frame);
    return indexed;
}

NeighbourSearch::Indexed NeighbourSearch::kept_index(const Backend& backend, const ProgressCallback& progress) const {
    {
        const std::scoped_lock lock(mutex_);
        if (const auto found = kept_.find(backend.name()); found != kept_.end()) return found->second;
    }
    // `progress` may wait for another thread, so it is not called under the lock.
    Indexed indexed;
    backend.finish_after([&] { indexed = index_of(backend, {0, sources_.rows()}, nullptr, progress); });
    const std::scoped_lock lock(mutex_);
    return kept_.try_emplace(backend.name(), indexed).first->second;
}

void NeighbourSearch::find(const Backend& backend, const NeighbourQuery& query,
                           const ProgressCallback& progress) const {
    // A quarter of the budget is left for a screen's mask.
    const Index budget = backend.memory_budget();
    const Index source_step = std::max(budget / 2 / bytes_per_point(sources_, metric_), TileLists::size);
    const Index target_step = std::max<Index>(budget / 4 / bytes_per_target(query, metric_), 1);

    for (Range rows; rows.end() < query.targets.rows();) {
        rows = piece_at(rows.end(), target_step, query.targets.rows());
        Range chunk = piece_at(0, source_step, sources_.rows());
        const ProgressCallback report = [&](double fraction) {
            progress(overall(rows, overall(chunk, fraction, sources_.rows()), query.targets.rows()));
        };
        Indexed indexed =
            chunk.count == sources_.rows() ? kept_index(backend, report) : index_of(backend, chunk, nullptr, report);
        const NeighbourQuery part = query.part(rows);
        const Matrix targets = measured_points(backend, part.targets, part.first_target, Side::targets, metric_);
        NeighbourLists lists = lists_for(part, indexed.frame.stretch);
        const DeviceArray<Neighbour> entries(backend, lists.targets * lists.k);
        lists.entries = entries.data();
        backend.run(tasks::ClearNeighbours{lists});
        indexed.index->offer(backend, targets, lists, report);
        while (chunk.end() < sources_.rows()) {
            chunk = piece_at(chunk.end(), source_step, sources_.rows());
            indexed.index.reset();
            indexed = index_of(backend, chunk, &indexed.frame, report);
            indexed.index->offer(backend, targets, lists, report);
        }
        answer(backend, part, metric_,
               [&](const NeighbourResults& results) { backend.run(tasks::SortNeighbours{lists, results}); });
    }
}

void find_in_batch(const Backend& backend, Index problems, MatrixView sources, Distance metric,
                   const NeighbourQuery& query, const ProgressCallback& progress) {
    // A scan measures every pair, at this many times the cost of a product. It pays where an index would take longer
    // to set up, which is about a thousandth of a slice.
    constexpr double scan_slowdown = 20;
    constexpr double fewest_at_once = 1000;
    const Index target_count = query.targets.rows() / problems;
    const Index source_count = sources.rows() / problems;
    const double operations =
        scan_slowdown * static_cast<double>(target_count) * static_cast<double>(source_count) *
        static_cast<double>((sources.cols() + 4) * divide_up(query.distances.cols(), tasks::ScanBatch::per_pass));
    const double in_slice = backend.operations_per_slice() / operations;
    // Half is for the points in float64.
    const Index in_budget =
        backend.memory_budget() / 2 /
        (target_count * bytes_per_target(query, metric) + source_count * bytes_per_point(sources, metric));
    const bool scans = in_slice >= fewest_at_once && in_budget > 0;
    const Index step = scans ? std::min(in_budget, static_cast<Index>(in_slice)) : 1;

    for (Range group; group.end() < problems;) {
        group = piece_at(group.end(), step, problems);
        NeighbourQuery part = query.part({group.first * target_count, group.count * target_count});
        const MatrixView own_sources = sources.row_range(group.first * source_count, group.count * source_count);
        const auto report = [&](double fraction) { progress(overall(group, fraction, problems)); };
        if (scans) {
            const Matrix points =
                measured_points(backend, own_sources, group.first * source_count, Side::sources, metric);
            const Matrix targets = measured_points(backend, part.targets, part.first_target, Side::targets, metric);
            const NeighbourLists rules = lists_for(part, PointFrame::of(backend, points).stretch);
            answer(backend, part, metric, [&](const NeighbourResults& results) {
                backend.run(tasks::ScanBatch{group.count, backend.resident(targets, DType::float64),
                                             backend.resident(points, DType::float64), rules, results});
            });
            report(1);
        } else {
            part.first_target = 0;
            NeighbourSearch(own_sources, metric).find(backend, part, report);
        }
    }
}

double search_operations(Index targets, Index sources, Index features, Index k) {
    const auto m = static_cast<double>(targets);
    const auto n = static_cast<double>(sources);
    return features <= BoxTree::most_dims ? m * tree_operations(features, k) + n * tree_operations(1, 0)
                                          : m * n * operations_per_pair(features);
}

}  // namespace mercer
