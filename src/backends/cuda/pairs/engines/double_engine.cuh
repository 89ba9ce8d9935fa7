#pragma once

#include "backends/cuda/pairs/engines/pipeline.cuh"

// Float64 products on the tensor cores, which are twice as fast as the multiply-add units. A warp owns 32 targets and
// 64 sources, or 32 if it needs registers for any profile. Bound by the tensor cores in many dimensions, and by the
// exponential's series in few.

namespace mercer::cuda {

template <Kind kind, bool Hopper>
struct DoubleEngine {
    using Tile = WarpTile<double, 2, kind == Kind::guarded ? 4 : 8, kind>;
    static constexpr bool adds_by_chunk = false;
    static constexpr int blocks_per_multiprocessor = 2;

    __device__ __forceinline__ static void multiply(const PairJob&, Tile& tile, const char* targets,
                                                    const char* sources, int dims) {
        // One load brings a lane its coordinate of two points, 8 apart.
        const double2* rows = reinterpret_cast<const double2*>(targets) + threadIdx.x % warp_size;
        const double2* columns = reinterpret_cast<const double2*>(sources) + threadIdx.x % warp_size;
        const int group_size = dims / 4 * warp_size;
#pragma unroll 2
        for (int at = 0; at < group_size; at += warp_size) {
            double2 target_pairs[Tile::row_tiles];
#pragma unroll
            for (int m = 0; m < Tile::row_tiles; ++m) target_pairs[m] = rows[m * group_size + at];
#pragma unroll
            for (int n = 0; n < Tile::column_tiles; n += 2) {
                const double2 other = columns[n / 2 * group_size + at];
#pragma unroll
                for (int m = 0; m < Tile::row_tiles; ++m) {
                    multiply_double<Hopper>(tile.values[m][n], target_pairs[m].x, target_pairs[m].y, other.x);
                    multiply_double<Hopper>(tile.values[m][n + 1], target_pairs[m].x, target_pairs[m].y, other.y);
                }
            }
        }
    }
};

}  // namespace mercer::cuda
