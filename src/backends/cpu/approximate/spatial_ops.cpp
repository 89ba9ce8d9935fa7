#include "ops/approximate/spatial_ops.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/cpu/device/operators.hpp"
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

class CpuSpatialOps final : public SpatialOps {
public:
    explicit CpuSpatialOps(int threads) : threads_(threads) {}

    SortingCost cost() const override { return {.per_call = 4e6 * threads_, .per_point = 1.2e4}; }

    void sort(const HilbertCurve& curve, MatrixView points, Index* order,
              const std::function<void()>& poll) const override {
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

    // A counting sort.
    void group(const Index* keys, Index count, Index groups, Index* starts, Index* order) const override {
        const auto group_of = [&](Index place) { return keys[place] < 0 ? groups : keys[place]; };
        std::vector<Index> next(groups + 1);
        for (Index place = 0; place < count; ++place) ++next[group_of(place)];
        std::exclusive_scan(next.begin(), next.end(), next.begin(), Index{0});
        std::ranges::copy(next, starts);
        for (Index place = 0; place < count; ++place) order[next[group_of(place)]++] = place;
    }

    std::vector<Extent> extents(MatrixView values, Index run) const override {
        const Index cols = values.cols();
        std::vector<Extent> all(divide_up(values.rows(), run) * cols);
        parallel_ranges(threads_, values.rows(), round_up(rows_per_task(cols), run), [&](Range rows) {
            for (Index row = rows.first; row < rows.end(); ++row) {
                Extent* of_run = &all[row / run * cols];
                for (Index col = 0; col < cols; ++col) of_run[col].include(Extent::of(values(row, col)));
            }
        });
        return all;
    }

private:
    int threads_;
};

}  // namespace

std::shared_ptr<const SpatialOps> make_spatial_ops(int threads) {
    return std::make_shared<const CpuSpatialOps>(threads);
}

}  // namespace mercer::cpu
