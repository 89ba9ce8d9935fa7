#include "ops/approximate/gauss_transform_ops.hpp"

#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/device/operators.hpp"

namespace mercer::cuda {
namespace {

constexpr int batch_points = 32;
/// By how many nodes the windows of a group may differ.
constexpr int group_slack = 4;
constexpr int most_side = GaussianGrid::most_width + group_slack;
constexpr int planes_per_thread = 4;
static_assert(most_side % planes_per_thread == 0 && batch_points <= default_threads);

/// What a block knows of its points, by point and axis.
struct Batch {
    double bumps[batch_points][3][most_side];  ///< Over the group's box. The first axis carries the weight.
    double positions[batch_points][3];
    double weights[batch_points];
    int firsts[batch_points][3];
    int ends[batch_points][3];
};

/// The points first, ..., end - 1 of a batch, and the box of nodes that holds their windows.
struct Group {
    int first;
    int end;
    Window box[3];
};

/// The longest run from `first` on whose windows nearly coincide.
__device__ Group group_from(const GaussianGrid& grid, const Batch& batch, int first, int count) {
    Group group{first, first + 1, {}};
    MERCER_UNROLL
    for (int axis = 0; axis < 3; ++axis) group.box[axis] = {batch.firsts[first][axis], batch.ends[first][axis]};
    for (; group.end < count; ++group.end) {
        Window wider[3];
        MERCER_UNROLL
        for (int axis = 0; axis < 3; ++axis) {
            wider[axis] = {min(group.box[axis].first, batch.firsts[group.end][axis]),
                           max(group.box[axis].end, batch.ends[group.end][axis])};
            if (wider[axis].size() > grid.axes[axis].width + group_slack) return group;
        }
        MERCER_UNROLL
        for (int axis = 0; axis < 3; ++axis) group.box[axis] = wider[axis];
    }
    return group;
}

__device__ void tabulate_bumps(const GaussianGrid& grid, const Group& group, Batch& batch) {
    const int k = threadIdx.x % most_side;
    static_assert(default_threads % most_side == 0);
    for (int point = group.first + threadIdx.x / most_side; point < group.end; point += default_threads / most_side) {
        MERCER_UNROLL
        for (int axis = 0; axis < 3; ++axis) {
            const double bump = grid.bump(batch.positions[point][axis], group.box[axis].first + k);
            batch.bumps[point][axis][k] = axis == 0 ? batch.weights[point] * bump : bump;
        }
    }
}

__device__ void add_bumps(const GaussianGrid& grid, const Group& group, const Batch& batch, unsigned long long* nodes) {
    const int planes = group.box[0].size();
    const int rows = group.box[1].size();
    const int along = group.box[2].size();
    const int items = (planes + planes_per_thread - 1) / planes_per_thread * rows * along;
    for (int item = threadIdx.x; item < items; item += default_threads) {
        const int k = item % along;
        const int row = item / along % rows;
        const int plane = item / along / rows * planes_per_thread;
        double sums[planes_per_thread] = {};
        for (int point = group.first; point < group.end; ++point) {
            const double across = batch.bumps[point][1][row] * batch.bumps[point][2][k];
            MERCER_UNROLL
            for (int p = 0; p < planes_per_thread; ++p) sums[p] += across * batch.bumps[point][0][plane + p];
        }
        MERCER_UNROLL
        for (int p = 0; p < planes_per_thread; ++p) {
            const long long units = __double2ll_rn(sums[p]);
            if (plane + p >= planes || units == 0) continue;
            const Index start = grid.row_start(group.box[0].first + plane + p, group.box[1].first + row);
            atomicAdd(nodes + start + group.box[2].first + k, static_cast<unsigned long long>(units));
        }
    }
}

// A block owns a batch of consecutive points, and cuts it into groups of neighbours. A thread owns a few nodes of a
// group's box, sums the group's bumps there and adds once to each, so the denser the points, the fewer the atomics.
// Bound by shared memory where points are dense, and by the atomics where they are sparse.
__global__ void __launch_bounds__(default_threads)
    spread_batches(GaussianGrid grid, MatrixView points, MatrixView weights, double mass, unsigned long long* nodes) {
    __shared__ alignas(16) Batch batch;
    const Range batch_rows = piece_at(Index{blockIdx.x} * batch_points, batch_points, points.rows());
    const int count = static_cast<int>(batch_rows.count);
    if (const int point = threadIdx.x; point < count) {
        batch.weights[point] = weights(batch_rows.first + point, 0) / mass / GaussTransformOps::resolution;
        MERCER_UNROLL
        for (int axis = 0; axis < 3; ++axis) {
            const double position = grid.axes[axis].position(points, batch_rows.first + point);
            const Window window = grid.axes[axis].window(position);
            batch.positions[point][axis] = position;
            batch.firsts[point][axis] = window.first;
            batch.ends[point][axis] = window.end;
        }
    }
    for (int first = 0; first < count;) {
        __syncthreads();
        const Group group = group_from(grid, batch, first, count);
        tabulate_bumps(grid, group, batch);
        __syncthreads();
        add_bumps(grid, group, batch, nodes);
        first = group.end;
    }
}

// A thread owns a point and walks over its window. The points of a warp are neighbours, and share most of the lines
// that they read. Bound by the first-level cache.
__global__ void collect_windows(GaussianGrid grid, const long long* __restrict__ nodes, MatrixView points,
                                double factor, MutableMatrixView sums) {
    for (Index j = grid_index(); j < points.rows(); j += grid_stride()) {
        Window windows[3];
        BumpWalk walks[3];
        MERCER_UNROLL
        for (int axis = 0; axis < 3; ++axis) {
            const double position = grid.axes[axis].position(points, j);
            windows[axis] = grid.axes[axis].window(position);
            walks[axis] = grid.walk(position, windows[axis].first);
        }
        if (windows[0].size() == 0 || windows[1].size() == 0 || windows[2].size() == 0) continue;

        double total = 0;
        for (int plane = windows[0].first; plane < windows[0].end; ++plane) {
            BumpWalk rows = walks[1];
            double of_plane = 0;
            for (int row = windows[1].first; row < windows[1].end; ++row) {
                const long long* values = nodes + grid.row_start(plane, row);
                BumpWalk along = walks[2];
                double of_row = 0;
                for (int k = windows[2].first; k < windows[2].end; ++k) {
                    of_row += along.next() * static_cast<double>(values[k]);
                }
                of_plane += rows.next() * of_row;
            }
            total += walks[0].next() * of_plane;
        }
        sums.at<double>(j, 0) += factor * (total * GaussTransformOps::resolution);
    }
}

/// Nodes are 64-bit multiples of `resolution`, so atomic additions give the same bits in any order.
class CudaGaussTransformOps final : public GaussTransformOps {
public:
    explicit CudaGaussTransformOps(const Gpu& gpu) : gpu_(gpu) {}

    GaussTransformCost cost() const override { return {.per_point = 5e3, .per_window_node = 50, .per_grid_node = 400}; }

    void spread(const GaussianGrid& grid, MatrixView points, MatrixView weights, double mass,
                void* nodes) const override {
        const OnGpu current(gpu_);
        spread_batches<<<divide_up(points.rows(), batch_points), default_threads, 0, stream()>>>(
            grid, points, weights, mass, static_cast<unsigned long long*>(nodes));
        check_launch("spreading points on a grid");
    }

    void collect(const GaussianGrid& grid, const void* nodes, MatrixView points, double factor,
                 MutableMatrixView sums) const override {
        const OnGpu current(gpu_);
        collect_windows<<<blocks_for(points.rows()), default_threads, 0, stream()>>>(
            grid, static_cast<const long long*>(nodes), points, factor, sums);
        check_launch("reading sums from a grid");
    }

private:
    const Gpu& gpu_;
};

}  // namespace

std::shared_ptr<const GaussTransformOps> make_gauss_transform_ops(const Gpu& gpu) {
    return std::make_shared<const CudaGaussTransformOps>(gpu);
}

}  // namespace mercer::cuda
