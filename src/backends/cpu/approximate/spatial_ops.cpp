#include "backends/cpu/approximate/spatial_ops.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "core/host_copy.hpp"
#include "core/parallel.hpp"

namespace mercer::cpu {
namespace {

/// Runs `task` over pieces of `grain` items, in waves that give each thread a few milliseconds' work.
void in_waves(int threads, Index count, Index grain, const std::function<void()>& poll,
              const std::function<void(Range)>& task) {
    const Index wave = threads * std::max<Index>(grain, 1 << 17);
    for (Index first = 0; first < count; first += wave) {
        parallel_ranges(threads, std::min(wave, count - first), grain,
                        [&](Range piece) { task({first + piece.first, piece.count}); });
        poll();
    }
}

template <class Visit>
void for_each_element(int threads, MatrixView shape, const Visit& visit) {
    parallel_ranges(threads, shape.rows(), rows_per_task(shape.cols()), [&](Range rows) {
        for (Index row = rows.first; row < rows.end(); ++row) {
            for (Index col = 0; col < shape.cols(); ++col) visit(row, col);
        }
    });
}

}  // namespace

void CpuSpatialOps::sort(const HilbertCurve& curve, MatrixView points, Index* order,
                         const std::function<void()>& poll) const {
    constexpr Index first_run = 1 << 13;
    const Index count = points.rows();
    std::vector<std::pair<std::uint64_t, Index>> keyed(count);
    in_waves(threads_, count, first_run, poll, [&](Range rows) {
        for (Index row = rows.first; row < rows.end(); ++row) keyed[row] = {curve.key(points, row), row};
        std::sort(keyed.begin() + rows.first, keyed.begin() + rows.end());
    });
    for (Index run = first_run; run < count; run *= 2) {
        in_waves(threads_, count, 2 * run, poll, [&](Range rows) {
            const auto first = keyed.begin() + rows.first;
            std::inplace_merge(first, first + std::min(run, rows.count), first + rows.count);
        });
    }
    for (Index i = 0; i < count; ++i) order[i] = keyed[i].second;
}

void CpuSpatialOps::permute(MatrixView from, const Index* order, MutableMatrixView to) const {
    copy_on_host(from, std::span(order, to.rows()), to, threads_);
}

void CpuSpatialOps::add_unpermuted(MatrixView from, const Index* order, MutableMatrixView to) const {
    for_each_element(threads_, from, [&](Index row, Index col) { to.at<double>(order[row], col) += from(row, col); });
}

void CpuSpatialOps::magnitudes(MatrixView from, MutableMatrixView to) const {
    with_type(to.dtype(), [&]<class T>(T) {
        for_each_element(threads_, from,
                         [&](Index row, Index col) { to.at<T>(row, col) = static_cast<T>(std::abs(from(row, col))); });
    });
}

std::vector<Extent> CpuSpatialOps::extents(MatrixView values, Index run) const {
    const Index cols = values.cols();
    std::vector<Extent> all(divide_up(values.rows(), run) * cols);
    parallel_ranges(threads_, values.rows(), round_up(rows_per_task(cols), run), [&](Range rows) {
        for (Index row = rows.first; row < rows.end(); ++row) {
            Extent* own = &all[row / run * cols];
            for (Index col = 0; col < cols; ++col) own[col].include(Extent::of(values(row, col)));
        }
    });
    return all;
}

}  // namespace mercer::cpu
