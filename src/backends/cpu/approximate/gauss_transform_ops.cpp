#include "ops/approximate/gauss_transform_ops.hpp"

#include <algorithm>
#include <array>

#include "backends/cpu/device/operators.hpp"
#include "backends/cpu/device/simd_targets.hpp"
#include "core/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/approximate/gauss_transform_ops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mercer::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using RowLanes = hn::CappedTag<double, GaussianGrid::row_padding + 1>;

/// A point's bump over its window on one axis, and then zeros.
struct Footprint {
    Window window;
    std::array<double, GaussianGrid::most_width + GaussianGrid::row_padding> values = {};

    Footprint(const GaussianGrid& grid, int axis, MatrixView points, Index row) {
        const double position = grid.axes[axis].position(points, row);
        window = grid.axes[axis].window(position);
        if (window.size() == 0) return;
        BumpWalk walk = grid.axes[axis].column < 0 ? BumpWalk{1, 1, 1} : grid.walk(position, window.first);
        for (int k = 0; k < window.size(); ++k) values[k] = walk.next();
    }
};

/// Spreads on the planes whose number leaves the remainder `share` when divided by `shares`.
void spread_here(const GaussianGrid& grid, MatrixView points, MatrixView weights, double mass, int share, int shares,
                 double* nodes) {
    const RowLanes lanes;
    const Index stride = grid.row_stride();
    for (Index i = 0; i < points.rows(); ++i) {
        const Window reached = grid.axes[0].window(grid.axes[0].position(points, i));
        const int first_plane = reached.first + (share + shares - reached.first % shares) % shares;
        if (first_plane >= reached.end) continue;

        const Footprint planes(grid, 0, points, i);
        const Footprint rows(grid, 1, points, i);
        const Footprint along(grid, 2, points, i);
        const int row_count = rows.window.size();
        const double weight = weights(i, 0) / mass;
        for (int plane = first_plane; plane < reached.end; plane += shares) {
            double* corner = nodes + grid.row_start(plane, rows.window.first) + along.window.first;
            const auto of_plane = hn::Set(lanes, weight * planes.values[plane - reached.first]);
            for (int k = 0; k < along.window.size(); k += hn::Lanes(lanes)) {
                const auto bump = hn::Mul(of_plane, hn::LoadU(lanes, &along.values[k]));
                for (int row = 0; row < row_count; ++row) {
                    double* at = corner + row * stride + k;
                    hn::StoreU(hn::MulAdd(hn::Set(lanes, rows.values[row]), bump, hn::LoadU(lanes, at)), lanes, at);
                }
            }
        }
    }
}

void collect_here(const GaussianGrid& grid, const double* nodes, MatrixView points, double factor,
                  MutableMatrixView sums) {
    const RowLanes lanes;
    const Index stride = grid.row_stride();
    for (Index j = 0; j < points.rows(); ++j) {
        const Footprint planes(grid, 0, points, j);
        const Footprint rows(grid, 1, points, j);
        const Footprint along(grid, 2, points, j);
        auto total = hn::Zero(lanes);
        for (int plane = planes.window.first; plane < planes.window.end; ++plane) {
            const double* corner = nodes + grid.row_start(plane, rows.window.first) + along.window.first;
            const auto of_plane = hn::Set(lanes, planes.values[plane - planes.window.first]);
            for (int k = 0; k < along.window.size(); k += hn::Lanes(lanes)) {
                auto sum = hn::Zero(lanes);
                for (int row = 0; row < rows.window.size(); ++row) {
                    sum =
                        hn::MulAdd(hn::Set(lanes, rows.values[row]), hn::LoadU(lanes, corner + row * stride + k), sum);
                }
                total = hn::MulAdd(sum, hn::Mul(of_plane, hn::LoadU(lanes, &along.values[k])), total);
            }
        }
        sums.at<double>(j, 0) += factor * hn::GetLane(hn::SumOfLanes(lanes, total));
    }
}

}  // namespace mercer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mercer::cpu {
namespace {

HWY_EXPORT(spread_here);
HWY_EXPORT(collect_here);

/// Nodes are float64. Each belongs to one thread, which adds the points to it in order.
class CpuGaussTransformOps final : public GaussTransformOps {
public:
    explicit CpuGaussTransformOps(int threads) : threads_(threads) {}

    GaussTransformCost cost() const override { return {.per_point = 4e3, .per_window_node = 10, .per_grid_node = 60}; }

    void spread(const GaussianGrid& grid, MatrixView points, MatrixView weights, double mass,
                void* nodes) const override {
        // Threads take the planes in turn, which shares out the work however the points cluster.
        const int shares = std::min(threads_, grid.axes[0].width);
        parallel_for(threads_, shares, [&](Index share) {
            HWY_DYNAMIC_DISPATCH(spread_here)
            (grid, points, weights, mass, static_cast<int>(share), shares, static_cast<double*>(nodes));
        });
    }

    void collect(const GaussianGrid& grid, const void* nodes, MatrixView points, double factor,
                 MutableMatrixView sums) const override {
        constexpr Index points_per_task = 1024;
        parallel_ranges(threads_, points.rows(), points_per_task, [&](Range rows) {
            HWY_DYNAMIC_DISPATCH(collect_here)
            (grid, static_cast<const double*>(nodes), points.row_range(rows.first, rows.count), factor,
             sums.row_range(rows.first, rows.count));
        });
    }

private:
    int threads_;
};

}  // namespace

std::shared_ptr<const GaussTransformOps> make_gauss_transform_ops(int threads) {
    return std::make_shared<const CpuGaussTransformOps>(threads);
}

}  // namespace mercer::cpu
#endif
