#pragma once

#include <cub/block/block_scan.cuh>

#include "backends/cuda/launch.cuh"
#include "backends/cuda/smo_kernels.hpp"

namespace mercer::cuda {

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
