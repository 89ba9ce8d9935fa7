// One pass over the points each, with a thread per point unless stated. Bound by memory.

#include "ops/approximate/spatial_ops.hpp"

#include <cub/device/device_radix_sort.cuh>

#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/device/operators.hpp"

namespace mercer::cuda {
namespace {

__global__ void find_keys(HilbertCurve curve, MatrixView points, std::uint64_t* keys, Index* rows) {
    for (Index row = grid_index(); row < points.rows(); row += grid_stride()) {
        keys[row] = curve.key(points, row);
        rows[row] = row;
    }
}

// A warp owns one column of one run.
__global__ void measure_runs(MatrixView values, Index run, Index count, Extent* extents) {
    const int lane = threadIdx.x % warp_size;
    for (Index e = grid_index() / warp_size; e < count; e += grid_stride() / warp_size) {
        const Range rows = piece_at(e / values.cols() * run, run, values.rows());
        const Index col = e % values.cols();
        Extent extent;
        for (Index row = rows.first + lane; row < rows.end(); row += warp_size)
            extent.include(Extent::of(values(row, col)));
        for (int distance = warp_size / 2; distance > 0; distance /= 2) {
            extent.include({__shfl_xor_sync(all_lanes, extent.low, distance),
                            __shfl_xor_sync(all_lanes, extent.high, distance),
                            __shfl_xor_sync(all_lanes, extent.mass, distance)});
        }
        if (lane == 0) extents[e] = extent;
    }
}

class CudaSpatialOps final : public SpatialOps {
public:
    explicit CudaSpatialOps(const Gpu& gpu) : gpu_(gpu) {}

    SortingCost cost() const override { return {.per_call = 3e8 * gpu_.multiprocessors, .per_point = 5e4}; }

    void sort(const HilbertCurve& curve, MatrixView points, Index* order,
              const std::function<void()>& /*poll*/) const override {
        const OnGpu current(gpu_);
        const Index count = points.rows();
        const auto key_memory = allocate_array<std::uint64_t>(gpu_, 2 * count);
        const auto spare_rows = allocate_array<Index>(gpu_, count);
        cub::DoubleBuffer<std::uint64_t> keys(key_memory.get(), key_memory.get() + count);
        cub::DoubleBuffer<Index> rows(order, spare_rows.get());
        find_keys<<<blocks_for(count), default_threads, 0, stream()>>>(curve, points, keys.Current(), rows.Current());
        check_launch("placing the points on a curve");

        std::size_t bytes = 0;
        const auto sort_pairs = [&](void* scratch) {
            check(cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, rows, count, 0, curve.axes * curve.bits,
                                                  stream()),
                  "sorting the points");
        };
        sort_pairs(nullptr);  // This only sets `bytes`.
        const auto scratch = allocate(gpu_, static_cast<Index>(bytes));
        sort_pairs(scratch.get());
        if (rows.Current() != order) {
            check(cudaMemcpyAsync(order, rows.Current(), count * sizeof(Index), cudaMemcpyDeviceToDevice, stream()),
                  "sorting the points");
        }
    }

    std::vector<Extent> extents(MatrixView values, Index run) const override {
        const OnGpu current(gpu_);
        const Index count = divide_up(values.rows(), run) * values.cols();
        const auto on_gpu = allocate_array<Extent>(gpu_, count);
        measure_runs<<<blocks_for(count * warp_size), default_threads, 0, stream()>>>(values, run, count, on_gpu.get());
        check_launch("measuring tiles");
        std::vector<Extent> all(count);
        download(on_gpu.get(), all.data(), count * sizeof(Extent));
        return all;
    }

private:
    const Gpu& gpu_;
};

}  // namespace

std::shared_ptr<const SpatialOps> make_spatial_ops(const Gpu& gpu) {
    return std::make_shared<const CudaSpatialOps>(gpu);
}

}  // namespace mercer::cuda
