#pragma once

#include <cuda_fp16.h>

#include "backends/cuda/device/hopper_instructions.cuh"
#include "backends/cuda/pairs/engines/pipeline.cuh"

namespace mercer::cuda {

/// Up to 256 weight columns, on Hopper. Four warps multiply their 64 × 64 kernel values by 64 columns at a time, as
/// three products of float16 parts. Each product starts from 0 and is added outside the tensor cores, which would
/// truncate a long sum. Bound by the tensor cores.
template <class TileType, int Width>
class WideSums {
    static_assert(TileType::row_tiles == 1 && 8 * TileType::column_tiles == Wide::tile_sources);
    static constexpr int groups = Width / Wide::group_columns;
    static constexpr int steps = Wide::tile_sources / 16;
    /// Float32 totals go to the float64 partial sums this often.
    static constexpr int tiles_per_flush = 32;

public:
    using Tile = TileType;
    static constexpr int extra_bytes = Width * 4;

    /// A tile of values, ready for the tensor cores.
    struct Parts {
        uint4 high[steps];
        uint4 low[steps];
        float units[2];  ///< What turns each row's products into sums of packed weights.
    };

    __device__ __forceinline__ void take(const PairJob& job, Tile& tile, const char* extras, Index first_target,
                                         Index) {
        Parts parts = parts_of(job, tile);
        multiply(job, parts, extras, first_target);
    }

    __device__ __forceinline__ Parts parts_of(const PairJob& job, Tile& tile) {
        Parts parts;
        tile.apply(job.profile);
        to_octave(tile, parts.units);
#pragma unroll
        for (int k = 0; k < steps; ++k) {
            split(tile.values[0][2 * k], parts.high[k].x, parts.low[k].x);
            split(tile.values[0][2 * k] + 2, parts.high[k].y, parts.low[k].y);
            split(tile.values[0][2 * k + 1], parts.high[k].z, parts.low[k].z);
            split(tile.values[0][2 * k + 1] + 2, parts.high[k].w, parts.low[k].w);
        }
        return parts;
    }

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    __device__ WideSums() {
        if (threadIdx.x < 2) {
            arrived(threadIdx.x).init(1);
            publish_shared();
        }
        __syncthreads();
    }

    /// The weights are most of what a block reads, so the copy engine brings them. At most two turns' are under way.
    __device__ static void fetch(const PairJob& job, char* extras, int turn, Index first_source) {
        if (threadIdx.x != 0) return;
        arrived(turn).arrive_expecting(Wide::tile_sources * extra_bytes);
        bulk_copy(extras, job.extras + first_source * extra_bytes, Wide::tile_sources * extra_bytes, arrived(turn));
    }

    __device__ __forceinline__ void multiply(const PairJob& job, Parts& parts, const char* extras, Index first_target) {
        arrived(tiles_).wait(tiles_ / 2 % 2);
        multiply_groups(parts, extras);
        if (++tiles_ % tiles_per_flush == 0) finish(job, first_target);
    }
#else
    __device__ static void fetch(const PairJob&, char*, int, Index) {}
    __device__ void multiply(const PairJob&, Parts&, const char*, Index) {}
#endif

    /// Only this thread adds to these partial sums, so their order is fixed. An atomic addition needs no reply.
    __device__ __forceinline__ void finish(const PairJob& job, Index first_target) {
        const Index stride = Packing::padded(job.target_count);
        double* row_partials = &partial_sum(job, lane_column(), first_target + lane_row());
#pragma unroll
        for (int n = 0; n < 8 * groups; ++n, row_partials += 8 * stride) {
#pragma unroll
            for (int e = 0; e < 4; ++e) {
                float& total = totals_[n / 8][n % 8][e];
                if (8 * n + lane_column() + e % 2 < job.columns)
                    atomicAdd(row_partials + e % 2 * stride + e / 2 * 8, total);
                total = 0;
            }
        }
        for (int row = 0; row < 2; ++row) {
            if (lane_column() == 0)
                atomicAdd(&partial_sum(job, job.columns, first_target + tile_row(row)), largest_[row]);
            largest_[row] = 0;
        }
    }

private:
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    /// The small terms and the large take turns on the tensor cores, while the other's sums are added to the totals.
    __device__ __forceinline__ void multiply_groups(Parts& parts, const char* extras) {
        // In a descriptor's units of 16 bytes: 16 sources, and the way from their high parts to their low.
        constexpr int step = 512 / 16;
        constexpr int to_low = 256 / 16;
        const Operand weights(extras, 16 * steps * step);
        const auto at = [&](int group, int k) {
            return weights.moved(group * Wide::group_columns * Wide::tile_sources / 4 + k * step);
        };
        const auto add = [&](int group, const float(&sums)[8][4], float factor) {
#pragma unroll
            for (int i = 0; i < 32; ++i) {
                float& total = totals_[group][i / 4][i % 4];
                total = fma(sums[i / 4][i % 4], factor * parts.units[i % 4 / 2], total);
            }
        };
        settle(parts.high);
        settle(parts.low);
        float small[8][4];
        float large[8][4];
#pragma unroll
        for (int group = 0; group < groups; ++group) {
            begin_products();
            start_product(small, parts.low[0], at(group, 0));
#pragma unroll
            for (int k = 0; k < steps; ++k) {
                if (k > 0) add_product(small, parts.low[k], at(group, k));
                add_product(small, parts.high[k], at(group, k) + to_low);
            }
            commit_products();
            if (group > 0) {
                await_products<1>(large);
                add(group - 1, large, 1);
            }
            begin_products();
            start_product(large, parts.high[0], at(group, 0));
#pragma unroll
            for (int k = 1; k < steps; ++k) add_product(large, parts.high[k], at(group, k));
            commit_products();
            await_products<1>(small);
            add(group, small, 1 / Wide::low_scale);
        }
        await_products<0>(large);
        add(groups - 1, large, 1);
    }
#endif

    __device__ static Barrier& arrived(int turn) {
        __shared__ Barrier barriers[2];
        return barriers[turn % 2];
    }

    /// Scales each row by a power of two.
    __device__ __forceinline__ void to_octave(Tile& tile, float (&units)[2]) {
        float largest[2] = {};
        tile.for_each_pair([&](float value, int row, int) { largest[row] = fmax(largest[row], fabs(value)); });
        float scales[2];
        for (int row = 0; row < 2; ++row) {
            for (int distance = 1; distance < 4; distance *= 2) {
                largest[row] = fmax(largest[row], __shfl_xor_sync(all_lanes, largest[row], distance));
            }
            largest_[row] += largest[row];
            constexpr int bias = 127;
            const int exponent = max(__float_as_int(largest[row]) >> 23, 2 * Wide::octave + 1) - bias;
            scales[row] = __int_as_float((bias + Wide::octave - exponent) << 23);
            units[row] = __int_as_float((bias + exponent - 2 * Wide::octave) << 23);
        }
        tile.for_each_pair([&](float& value, int row, int) { value *= scales[row]; });
    }

    __device__ __forceinline__ static void split(const float* two, unsigned& high, unsigned& low) {
        const __half2 rounded = __floats2half2_rn(two[0], two[1]);
        const __half2 rest = __floats2half2_rn((two[0] - __low2float(rounded)) * Wide::low_scale,
                                               (two[1] - __high2float(rounded)) * Wide::low_scale);
        high = reinterpret_cast<const unsigned&>(rounded);
        low = reinterpret_cast<const unsigned&>(rest);
    }

    float totals_[groups][8][4] = {};
    float largest_[2] = {};
    int tiles_ = 0;
};

template <class Tile, int Width>
inline constexpr bool is_wide<WideSums<Tile, Width>> = true;

}  // namespace mercer::cuda
