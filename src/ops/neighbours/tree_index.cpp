#include <algorithm>
#include <bit>

#include "ops/approximate/sorted_points.hpp"
#include "ops/device/tasks.hpp"
#include "ops/neighbours/source_index.hpp"

namespace mercer {
namespace {

SortedPoints sorted(const Backend& backend, const Matrix& points, const ProgressCallback& progress) {
    return {backend, backend.resident(points, DType::float64), [&] { progress(0); }};
}

/// The leaves are runs of a Hilbert curve (Kamel and Faloutsos's packed R-tree), so one sort builds the tree.
class TreeIndex final : public SourceIndex {
public:
    TreeIndex(const Backend& backend, const Matrix& sources, Index first_source, const ProgressCallback& progress)
        : sources_(sorted(backend, sources, progress)) {
        const auto leaves =
            static_cast<Index>(std::bit_ceil<std::uint64_t>(divide_up(sources.rows(), BoxTree::leaf_size)));
        boxes_ = {backend, 2 * leaves * 2 * sources.cols()};
        lowest_rows_ = {backend, 2 * leaves};
        keys_ = {backend, leaves};
        tree_ = {.points = elements<double>(sources_.points.view()),
                 .order = sources_.order.data(),
                 .first_source = first_source,
                 .count = sources.rows(),
                 .dims = static_cast<int>(sources.cols()),
                 .leaves = leaves,
                 .boxes = boxes_.data(),
                 .lowest_rows = lowest_rows_.data(),
                 .curve = sources_.curve,
                 .keys = keys_.data()};
        for (Index first = leaves; first > 1; first /= 2) backend.run(tasks::BoundLevel{tree_, first});
    }

    void offer(const Backend& backend, const Matrix& targets, const NeighbourLists& lists,
               const ProgressCallback& progress) const override {
        // In this order, consecutive targets visit the same nodes.
        const SortedPoints ordered = sorted(backend, targets, progress);
        const double at_once = backend.operations_per_slice() / tree_operations(tree_.dims, lists.k);
        for (Range rows; rows.end() < targets.rows();) {
            rows = piece_at(rows.end(), static_cast<Index>(at_once) + 1, targets.rows());
            backend.run(tasks::SearchTree{tree_, ordered.points.view().row_range(rows.first, rows.count),
                                          ordered.order.data() + rows.first, lists});
            backend.finish();
            progress(static_cast<double>(rows.end()) / static_cast<double>(targets.rows()));
        }
    }

private:
    SortedPoints sources_;
    DeviceArray<double> boxes_;
    DeviceArray<Index> lowest_rows_;
    DeviceArray<std::uint64_t> keys_;
    BoxTree tree_;
};

}  // namespace

std::shared_ptr<const SourceIndex> make_tree_index(const Backend& backend, const Matrix& sources, Index first_source,
                                                   const ProgressCallback& progress) {
    return std::make_shared<const TreeIndex>(backend, sources, first_source, progress);
}

}  // namespace mercer
