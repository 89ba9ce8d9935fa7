// Steps and nearest centres take a thread per point. A ranked distance takes a block, and is bound by the cache.

#include "backends/cuda/density/shift_ops.hpp"

#include <cub/block/block_scan.cuh>
#include <cub/device/device_select.cuh>

#include "backends/cuda/device/launch.cuh"

namespace mercer::cuda {
namespace {

__global__ void take_steps(Climbers climbers, const Index* active, MatrixView sums, bool* goes_on) {
    for (Index j = grid_index(); j < sums.rows(); j += grid_stride()) goes_on[j] = climbers.step(active[j], sums, j);
}

__global__ void find_nearest(MatrixView points, MatrixView centres, Neighbour* neighbours) {
    for (Index j = grid_index(); j < points.rows(); j += grid_stride()) neighbours[j] = nearest_of(centres, points, j);
}

// A radix selection: squared distances order as their 63 bits do. Each pass computes them afresh, and counts the next
// digit of those that begin as the answer does. Once only one is left, a last pass finds it.
constexpr int digit_bits = 11;
constexpr int digits = 1 << digit_bits;
constexpr int digits_per_thread = digits / default_threads;

struct Search {
    unsigned long long prefix;
    unsigned rank;        ///< Among the candidates.
    unsigned candidates;  ///< Those that begin with the prefix.
};

__global__ void __launch_bounds__(default_threads)
    select_distance(MatrixView points, Index first_row, Index rank, double* distances) {
    using Scan = cub::BlockScan<unsigned, default_threads>;
    __shared__ Scan::TempStorage scan_storage;
    __shared__ unsigned counts[digits];
    __shared__ Search narrowed;
    const auto bits_at = [&](Index i) {
        const double distance = squared_distance(points, first_row + blockIdx.x, points, i);
        return static_cast<unsigned long long>(__double_as_longlong(distance));
    };

    Search search{0, static_cast<unsigned>(rank), static_cast<unsigned>(points.rows())};
    int unknown_bits = 63;
    while (unknown_bits > 0 && search.candidates > 1) {
        const int width = min(digit_bits, unknown_bits);
        for (int digit = threadIdx.x; digit < digits; digit += default_threads) counts[digit] = 0;
        __syncthreads();
        for (Index i = threadIdx.x; i < points.rows(); i += default_threads) {
            const unsigned long long leading = bits_at(i) >> (unknown_bits - width);
            if (leading >> width == search.prefix) atomicAdd(&counts[leading & ((1 << width) - 1)], 1);
        }
        __syncthreads();
        unsigned own[digits_per_thread];
        unsigned before[digits_per_thread];
        for (int e = 0; e < digits_per_thread; ++e) own[e] = counts[threadIdx.x * digits_per_thread + e];
        Scan(scan_storage).ExclusiveSum(own, before);
        for (int e = 0; e < digits_per_thread; ++e) {
            if (before[e] <= search.rank && search.rank < before[e] + own[e]) {
                narrowed = {(search.prefix << width) + threadIdx.x * digits_per_thread + e, search.rank - before[e],
                            own[e]};
            }
        }
        __syncthreads();
        search = narrowed;
        unknown_bits -= width;
    }
    for (Index i = threadIdx.x; i < points.rows(); i += default_threads) {
        const unsigned long long bits = bits_at(i);
        if (bits >> unknown_bits == search.prefix) distances[blockIdx.x] = sqrt(__longlong_as_double(bits));
    }
}

}  // namespace

Index CudaShiftOps::advance(const Climbers& climbers, const Index* active, MatrixView sums, Index* still_active) const {
    const OnGpu current(gpu_);
    const auto goes_on = allocate_array<bool>(gpu_, sums.rows());
    take_steps<<<blocks_for(sums.rows()), default_threads, 0, stream()>>>(climbers, active, sums, goes_on.get());
    check_launch("shifting points");

    const auto counter = allocate_array<Index>(gpu_, 1);
    std::size_t bytes = 0;
    const auto select = [&](void* scratch) {
        check(cub::DeviceSelect::Flagged(scratch, bytes, active, goes_on.get(), still_active, counter.get(),
                                         sums.rows(), stream()),
              "listing the points that still move");
    };
    select(nullptr);  // This only sets `bytes`.
    select(allocate(gpu_, static_cast<Index>(bytes)).get());
    Index count = 0;
    download(counter.get(), &count, sizeof(count));
    return count;
}

void CudaShiftOps::nearest(MatrixView points, MatrixView centres, Neighbour* neighbours) const {
    const OnGpu current(gpu_);
    find_nearest<<<blocks_for(points.rows()), default_threads, 0, stream()>>>(points, centres, neighbours);
    check_launch("finding the nearest centres");
}

void CudaShiftOps::ranked_distances(MatrixView points, Range rows, Index rank, double* distances) const {
    const OnGpu current(gpu_);
    select_distance<<<rows.count, default_threads, 0, stream()>>>(points, rows.first, rank, distances);
    check_launch("ranking distances");
}

}  // namespace mercer::cuda
