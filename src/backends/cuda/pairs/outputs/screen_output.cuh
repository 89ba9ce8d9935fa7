#pragma once

#include "backends/cuda/pairs/engines/warp_tile.cuh"

namespace mercer::cuda {

/// `KernelOps::screen`, on a float32 tile of products. The extras are the sources' bounds, and the target factors the
/// targets'. The four lanes of a row each hold a quarter of the bits of every word.
template <class TileType>
class Screen {
    static constexpr int words = TileType::column_tiles / 4;
    static_assert(TileType::row_tiles == 1 && words <= 4);

public:
    using Tile = TileType;
    static constexpr int extra_bytes = sizeof(float);

    __device__ __forceinline__ void take(const PairJob& job, Tile& tile, const char* extras, Index first_target,
                                         Index first_source) {
        const Index target = first_target + lane_row();
        const float* target_bounds = static_cast<const float*>(job.target_factors) + target;
        const float row_bounds[2] = {target_bounds[0], target_bounds[8]};
        const float* column_bounds = reinterpret_cast<const float*>(extras) + lane_column();
        unsigned bits[2][words] = {};
        tile.for_each_quad([&](float(&quad)[4], int, int n) {
#pragma unroll
            for (int e = 0; e < 4; ++e) {
                if (!(quad[e] < row_bounds[e / 2] + column_bounds[8 * n + e % 2]))
                    bits[e / 2][n / 4] |= 1U << (n % 4 * 8 + e % 2);
            }
        });

        const int own_word = threadIdx.x % 4;
#pragma unroll
        for (int row = 0; row < 2; ++row) {
            unsigned kept = 0;
#pragma unroll
            for (int word = 0; word < words; ++word) {
                const unsigned whole = lane_sum(bits[row][word] << lane_column(), 4);
                if (word == own_word) kept = whole;
            }
            if (own_word < words)
                static_cast<unsigned*>(job.out)[(target + 8 * row) * job.out_stride + first_source / 32 + own_word] =
                    kept;
        }
    }

    __device__ void finish(const PairJob&, Index) const {}
};

}  // namespace mercer::cuda
