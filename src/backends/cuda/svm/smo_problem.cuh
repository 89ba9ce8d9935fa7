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

}  // namespace mercer::cuda
