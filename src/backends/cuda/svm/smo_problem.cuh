#pragma once

#include <cub/block/block_scan.cuh>

#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/svm/smo_ops.hpp"

namespace mercer::cuda {

// One block would read a large problem too slowly. There the reduction has two stages. In the first, thread t of a wide
// grid (a scout) owns the variables t, t + scouts, ... In the second, the problem's block reads only the scouts'
// results.
constexpr int scout_threads = 128;
constexpr int scout_blocks = 64;
constexpr int scouts = scout_threads * scout_blocks;

/// The scouts' nominees and counts must fit the problem's scratch.
constexpr bool is_scouted(int variables, int groups) { return variables > 2 * groups * scouts + scout_blocks; }

struct Rank {
    int before;
    int total;
};

/// The sum of `count` over the threads before this one, and over all. Synchronises the block.
template <int Threads>
__device__ Rank rank_in_block(int count) {
    using Scan = cub::BlockScan<int, Threads, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage storage;
    Rank rank{};
    Scan(storage).ExclusiveSum(count, rank.before, rank.total);
    __syncthreads();
    return rank;
}

/// Replaces each value by its reduction over the block, which is the same in every thread. Synchronises the block.
template <int Threads, class T, int Count, class Join>
__device__ void reduce_over_block(T (&values)[Count], Join join) {
    constexpr int warps = Threads / warp_size;
    __shared__ T of_warp[Count][warps];
    const auto over_lanes = [&](T value, int width) {
        for (int distance = width / 2; distance > 0; distance /= 2)
            value = join(value, __shfl_xor_sync(all_lanes, value, distance));
        return value;
    };
    for (T& value : values) value = over_lanes(value, warp_size);
    __syncthreads();
    for (int k = 0; k < Count && threadIdx.x % warp_size == 0; ++k) of_warp[k][threadIdx.x / warp_size] = values[k];
    __syncthreads();
    for (int k = 0; k < Count; ++k) values[k] = over_lanes(of_warp[k][threadIdx.x % warps], warps);
}

template <int Threads, class T, int Count>
__device__ void add_over_block(T (&values)[Count]) {
    reduce_over_block<Threads>(values, [](T a, T b) { return a + b; });
}

}  // namespace mercer::cuda
