#pragma once

#include <cub/block/block_scan.cuh>

#include "backends/cuda/launch.cuh"
#include "backends/cuda/smo_kernels.hpp"
#include "math/smo_rules.hpp"

namespace mercer::cuda {

/// The share of a batch that block x works on.
struct Problem {
    __device__ explicit Problem(const DualBatch& whole)
        : batch(whole),
          round(batch.rounds[blockIdx.x]),
          layout(batch.layouts[round.problem]),
          status(batch.status[round.problem]),
          list(batch.list_offset(round.problem)),
          bounds(batch.bounds + layout.offset),
          coefficients(batch.coefficients + layout.offset),
          gradient(batch.gradient + layout.offset) {}

    __device__ void list_move(int place, int variable, double change) const {
        batch.moved_rows[list + place] = layout.row(variable);
        batch.gradient_weights[list + place] = -change;
    }

    const DualBatch& batch;
    const Round round;
    const DualLayout layout;
    DualStatus& status;
    const Index list;
    const double* bounds;
    double* coefficients;
    const double* gradient;
};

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
