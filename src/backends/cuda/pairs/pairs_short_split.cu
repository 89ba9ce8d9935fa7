// One Gaussian or sigmoid sum by split products in up to 8 dimensions, where the profile is nearly all the work. A warp
// keeps its targets in registers and reads the sources through the cache, so there is no barrier, and many warps
// keep the special-function units full. Bound by those units, and by instruction issue.

#include "backends/cuda/pairs/engines/warp_tile.cuh"

namespace mercer::cuda {
namespace {

constexpr int tile_sources = 128;
constexpr int row_tiles = 3;
constexpr int threads = TileLists::size / (16 * row_tiles) * warp_size;

/// A lane's share of 8 points: the high parts of coordinates 0-7, then their low parts.
__device__ uint2 load_eight(const char* points, Index first) {
    const unsigned* words = reinterpret_cast<const unsigned*>(points) + first * 16 + threadIdx.x % warp_size;
    return {words[0], words[64]};
}

template <bool Sigmoid>
__global__ void __launch_bounds__(threads) short_split_sum(const __grid_constant__ PairJob job) {
    const RationalSigmoid sigmoid(job.profile);
    const Walk<TileLists::size, tile_sources> walk(job);
    const Index first_target = walk.first_target + threadIdx.x / warp_size * 16 * row_tiles;
    uint2 upper[row_tiles];
    uint2 lower[row_tiles];
#pragma unroll
    for (int m = 0; m < row_tiles; ++m) {
        upper[m] = load_eight(job.targets, first_target + 16 * m);
        lower[m] = load_eight(job.targets, first_target + 16 * m + 8);
    }

    Total<float> totals[row_tiles][2];
    for (int turn = 0; turn < walk.turns; ++turn) {
        const char* sources = job.sources + walk.first_source(turn) * 64;
        const float* weights = reinterpret_cast<const float*>(job.extras) + walk.first_source(turn);
        float sums[row_tiles][2] = {};
#pragma unroll(Sigmoid ? 8 : 1)
        for (int first = 0; first < tile_sources; first += Packing::group) {
            const auto four_weights = FourColumns<float>::load(weights + first);
#pragma unroll
            for (int half = 0; half < 2; ++half) {
                const uint2 b = load_eight(sources, first + 8 * half);
#pragma unroll
                for (int m = 0; m < row_tiles; ++m) {
                    const uint2 u = upper[m];
                    const uint2 l = lower[m];
                    float s[4] = {};
                    multiply_half(s, uint4{u.x, l.x, u.y, l.y}, b.y, b.x);
                    multiply_half(s, uint2{u.x, l.x}, b.x);
                    if constexpr (Sigmoid) {
                        for (float& value : s) value = sigmoid.value(value);
                    } else {
                        // Issue slots are nearly as scarce, so the series takes only one exponential in eight.
                        half == 0 ? PairFactor<true>()(s) : PairFactor<false>()(s);
                    }
                    for (int e = 0; e < 4; ++e)
                        sums[m][e / 2] = fma(s[e], four_weights.values[2 * half + e % 2], sums[m][e / 2]);
                }
            }
        }
#pragma unroll
        for (int i = 0; i < 2 * row_tiles; ++i) totals[i / 2][i % 2].add(sums[i / 2][i % 2]);
    }
#pragma unroll
    for (int i = 0; i < 2 * row_tiles; ++i) {
        const double sum = lane_sum(totals[i / 2][i % 2].value(), 4);
        if (lane_column() == 0) partial_sum(job, 0, first_target + 8 * i + lane_row()) = sum;
    }
}

}  // namespace

PairKernel short_split_kernel(const PairJob& job) {
    auto* kernel = job.profile.shape == ProfileShape::sigmoid ? short_split_sum<true> : short_split_sum<false>;
    return {reinterpret_cast<const void*>(kernel), threads, 0, TileLists::size, tile_sources};
}

}  // namespace mercer::cuda
