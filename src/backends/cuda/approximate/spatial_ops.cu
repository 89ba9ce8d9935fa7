// One pass over the points each, with a thread per point or element unless stated. Bound by memory.

#include "backends/cuda/approximate/spatial_ops.hpp"

#include <cub/device/device_radix_sort.cuh>

#include "backends/cuda/device/elementwise.hpp"
#include "backends/cuda/device/launch.cuh"

namespace mercer::cuda {
namespace {

__global__ void find_keys(HilbertCurve curve, MatrixView points, std::uint64_t* keys, Index* rows) {
    for (Index row = grid_index(); row < points.rows(); row += grid_stride()) {
        keys[row] = curve.key(points, row);
        rows[row] = row;
    }
}

__global__ void add_to_rows(MatrixView from, const Index* order, MutableMatrixView to) {
    for (Index e = grid_index(); e < from.rows() * from.cols(); e += grid_stride()) {
        const Index row = e / from.cols();
        const Index col = e - row * from.cols();
        to.at<double>(order[row], col) += from(row, col);
    }
}

__global__ void write_magnitudes(MatrixView from, MutableMatrixView to) {
    for (Index e = grid_index(); e < from.rows() * from.cols(); e += grid_stride()) {
        const Index row = e / from.cols();
        const Index col = e - row * from.cols();
        write(to, row, col, fabs(from(row, col)));
    }
}

// A warp owns one column of one run.
__global__ void measure_runs(MatrixView values, Index run, Index count, Extent* extents) {
    const int lane = threadIdx.x % warp_size;
    for (Index e = grid_index() / warp_size; e < count; e += grid_stride() / warp_size) {
        const Range rows = piece_at(e / values.cols() * run, run, values.rows());
        const Index col = e % values.cols();
        Extent own;
        for (Index row = rows.first + lane; row < rows.end(); row += warp_size)
            own.include(Extent::of(values(row, col)));
        for (int distance = warp_size / 2; distance > 0; distance /= 2) {
            own.include({__shfl_xor_sync(all_lanes, own.low, distance), __shfl_xor_sync(all_lanes, own.high, distance),
                         __shfl_xor_sync(all_lanes, own.mass, distance)});
        }
        if (lane == 0) extents[e] = own;
    }
}

}  // namespace

void CudaSpatialOps::sort(const HilbertCurve& curve, MatrixView points, Index* order,
                          const std::function<void()>& /*poll*/) const {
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
        check(cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, rows, count, 0, curve.axes * curve.bits, stream()),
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

void CudaSpatialOps::permute(MatrixView from, const Index* order, MutableMatrixView to) const {
    const OnGpu current(gpu_);
    gather_on_gpu(from, order, to);
}

void CudaSpatialOps::add_unpermuted(MatrixView from, const Index* order, MutableMatrixView to) const {
    const OnGpu current(gpu_);
    add_to_rows<<<blocks_for(from.rows() * from.cols()), default_threads, 0, stream()>>>(from, order, to);
    check_launch("putting sums in order");
}

void CudaSpatialOps::magnitudes(MatrixView from, MutableMatrixView to) const {
    const OnGpu current(gpu_);
    write_magnitudes<<<blocks_for(from.rows() * from.cols()), default_threads, 0, stream()>>>(from, to);
    check_launch("taking magnitudes");
}

std::vector<Extent> CudaSpatialOps::extents(MatrixView values, Index run) const {
    const OnGpu current(gpu_);
    const Index count = divide_up(values.rows(), run) * values.cols();
    const auto on_gpu = allocate_array<Extent>(gpu_, count);
    measure_runs<<<blocks_for(count * warp_size), default_threads, 0, stream()>>>(values, run, count, on_gpu.get());
    check_launch("measuring tiles");
    std::vector<Extent> all(count);
    download(on_gpu.get(), all.data(), count * sizeof(Extent));
    return all;
}

}  // namespace mercer::cuda
