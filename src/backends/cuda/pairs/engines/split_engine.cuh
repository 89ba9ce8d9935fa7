#pragma once

#include "backends/cuda/pairs/engines/pipeline.cuh"

// Float32 products from float16 parts, for any GPU: a·b ≈ a_high·b_high + (a_high·b_low + a_low·b_high), and for a
// guarded plan a_low·b_low too. A warp owns 16 targets and 64 sources. Bound by the tensor cores.

namespace mercer::cuda {

template <Kind kind>
struct SplitEngine {
    using Tile = WarpTile<float, 1, 8, kind>;
    static constexpr bool adds_by_chunk = true;
    static constexpr int blocks_per_multiprocessor = 3;

    __device__ __forceinline__ static void multiply(const PairJob&, Tile& tile, const char* targets,
                                                    const char* sources, int dims) {
        constexpr int step_bytes = 512;  // 8 points × 16 coordinates.
        const int eight_points = dims / 16 * step_bytes;
        // Tensor cores truncate what they add to a large sum, so the small terms have a sum of their own.
        Tile small;
        small.clear();
        const auto add_step = [&](int at) {
            const uint4 upper = load_matrices(targets + at);
            const uint4 lower = load_matrices(targets + eight_points + at);
            const uint4 high = {upper.x, lower.x, upper.y, lower.y};
            const uint4 low = {upper.z, lower.z, upper.w, lower.w};
#pragma unroll
            for (int n = 0; n < Tile::column_tiles; ++n) {
                const uint4 other = load_matrices(sources + n * eight_points + at);
                if constexpr (kind == Kind::guarded) multiply_half(small.values[0][n], low, other.z, other.w);
                multiply_half(small.values[0][n], low, other.x, other.y);
                multiply_half(tile.values[0][n], high, other.x, other.y);
                multiply_half(small.values[0][n], high, other.z, other.w);
            }
        };
        add_step(0);  // Apart from the loop, this starts from 0 at no cost.
#pragma unroll 1
        for (int at = step_bytes; at < eight_points; at += step_bytes) add_step(at);
        tile.add(small);
    }
};

}  // namespace mercer::cuda
