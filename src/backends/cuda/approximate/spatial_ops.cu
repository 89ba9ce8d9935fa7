// One pass over the points each, with a thread per point unless stated. Bound by memory.

#include "ops/approximate/spatial_ops.hpp"

#include <bit>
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

__global__ void narrow_keys(const Index* keys, Index count, Index groups, std::uint32_t* narrow, Index* places) {
    for (Index place = grid_index(); place < count; place += grid_stride()) {
        narrow[place] = static_cast<std::uint32_t>(keys[place] < 0 ? groups : keys[place]);
        places[place] = place;
    }
}

__global__ void find_starts(const std::uint32_t* sorted, Index count, Index groups, Index* starts) {
    for (Index place = grid_index(); place <= count; place += grid_stride()) {
        const Index last = place < count ? sorted[place] : groups;
        for (Index key = place > 0 ? Index{sorted[place - 1]} + 1 : 0; key <= last; ++key) starts[key] = place;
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
        const auto keys = allocate_array<std::uint64_t>(gpu_, 2 * count);
        find_keys<<<blocks_for(count), default_threads, 0, stream()>>>(curve, points, keys.get(), order);
        check_launch("placing the points on a curve");
        sort_by(keys.get(), curve.axes * curve.bits, count, order);
    }

    void group(const Index* keys, Index count, Index groups, Index* starts, Index* order) const override {
        const OnGpu current(gpu_);
        const auto narrow = allocate_array<std::uint32_t>(gpu_, 2 * count);
        narrow_keys<<<blocks_for(count), default_threads, 0, stream()>>>(keys, count, groups, narrow.get(), order);
        const std::uint32_t* sorted =
            sort_by(narrow.get(), static_cast<int>(std::bit_width(static_cast<std::uint64_t>(groups))), count, order);
        find_starts<<<blocks_for(count + 1), default_threads, 0, stream()>>>(sorted, count, groups, starts);
        check_launch("grouping");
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
    /// `key_memory` has room for the keys twice. Returns where they end up.
    template <class Key>
    const Key* sort_by(Key* key_memory, int bits, Index count, Index* order) const {
        const auto spare_places = allocate_array<Index>(gpu_, count);
        cub::DoubleBuffer<Key> keys(key_memory, key_memory + count);
        cub::DoubleBuffer<Index> places(order, spare_places.get());
        std::size_t bytes = 0;
        const auto sort_pairs = [&](void* scratch) {
            check(cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, places, count, 0, bits, stream()), "sorting");
        };
        sort_pairs(nullptr);  // This only sets `bytes`.
        const auto scratch = allocate(gpu_, static_cast<Index>(bytes));
        sort_pairs(scratch.get());
        if (places.Current() != order) {
            check(cudaMemcpyAsync(order, places.Current(), count * sizeof(Index), cudaMemcpyDeviceToDevice, stream()),
                  "sorting");
        }
        return keys.Current();
    }

    const Gpu& gpu_;
};

}  // namespace

std::shared_ptr<const SpatialOps> make_spatial_ops(const Gpu& gpu) {
    return std::make_shared<const CudaSpatialOps>(gpu);
}

}  // namespace mercer::cuda
