#pragma once

#include "backends/cuda/pairs/engines/warp_tile.cuh"

namespace mercer::cuda {

/// One weight column: a multiply-add per pair.
template <class TileType>
class OneSum {
    using T = typename TileType::T;

public:
    using Tile = TileType;
    static constexpr int extra_bytes = sizeof(T);

    /// Leaves the kernel values in the tile.
    __device__ __forceinline__ void take(const PairJob& job, Tile& tile, const char* extras, Index, Index) {
        T sums[Tile::row_tiles][4] = {};
        with_profile<T, Tile::kind, true>(job.profile, [&](auto profile) {
#pragma unroll
            for (int n = 0; n < Tile::column_tiles; n += 2) {
                const auto weights = FourColumns<T>::load(reinterpret_cast<const T*>(extras) + 8 * n);
#pragma unroll
                for (int i = 0; i < 2 * Tile::row_tiles; ++i) {
                    T(&quad)[4] = tile.values[i / 2][n + i % 2];
                    profile(quad);
                    for (int e = 0; e < 4; ++e)
                        sums[i / 2][e] = fma(quad[e], weights.values[i % 2 * 2 + e % 2], sums[i / 2][e]);
                }
            }
        });
#pragma unroll
        for (int i = 0; i < 2 * Tile::row_tiles; ++i)
            totals_[i].add(sums[i / 2][i % 2 * 2] + sums[i / 2][i % 2 * 2 + 1]);
    }

    __device__ void finish(const PairJob& job, Index first_target) const {
#pragma unroll
        for (int i = 0; i < 2 * Tile::row_tiles; ++i) {
            const double sum = lane_sum(totals_[i].value(), 4);
            if (lane_column() == 0) partial_sum(job, 0, first_target + 8 * i + lane_row()) = sum;
        }
    }

private:
    Total<T> totals_[2 * Tile::row_tiles];
};

/// One weight column in both directions. Past the diagonal, a warp also sums each source's values over its targets,
/// and adds that to the source's total in fixed point, where the order of additions cannot matter.
template <class TileType>
class MutualSum {
    using T = typename TileType::T;

public:
    using Tile = TileType;
    static constexpr int extra_bytes = OneSum<Tile>::extra_bytes;

    __device__ __forceinline__ void take(const PairJob& job, Tile& tile, const char* extras, Index first_target,
                                         Index first_source) {
        rows_.take(job, tile, extras, first_target, first_source);
        if (job.symmetric && first_source < round_up(first_target + 1, TileLists::size)) return;

        const T* lane_weights = static_cast<const T*>(job.target_weights) + first_target + scalar_slot(lane_row());
        T weights[Tile::row_tiles][2];
        for (int i = 0; i < 2 * Tile::row_tiles; ++i)
            weights[i / 2][i % 2] = lane_weights[i / 2 * Packing::group + i % 2 * scalar_slot(8)];
#pragma unroll
        for (int n = 0; n < Tile::column_tiles; n += 4) {
            T sums[8] = {};
#pragma unroll
            for (int i = 0; i < 16 * Tile::row_tiles; ++i) {
                const int m = i / 16;
                const int e = i % 4;
                T& sum = sums[i / 4 % 4 * 2 + e % 2];
                sum = fma(tile.values[m][n + i / 4 % 4][e], weights[m][e / 2], sum);
            }
            const Index source = first_source + 8 * (n + lane_row() / 2) + lane_column() + lane_row() % 2;
            add_fixed(job, source, transposed_sum(sums, 4) * static_cast<const T*>(job.source_factors)[source]);
        }
    }

    __device__ void finish(const PairJob& job, Index first_target) const { rows_.finish(job, first_target); }

private:
    /// Float64 keeps its digits in a second word.
    __device__ static void add_fixed(const PairJob& job, Index source, T value) {
        const T scaled = value * static_cast<T>(job.fixed_point_scale);
        atomicAdd(job.source_sums + source, llrint(scaled));
        if constexpr (sizeof(T) == sizeof(double)) {
            atomicAdd(job.source_sums + Packing::padded(job.source_count) + source,
                      llrint((scaled - rint(scaled)) * second_word_scale));
        }
    }

    OneSum<Tile> rows_;
};

/// Up to 16 weight columns: the tile times the weights is a second tensor product. In float32 each side is split
/// into two TF32 parts, and the small terms are added apart, since tensor cores truncate what they add.
template <class TileType>
class ManySums {
    using T = typename TileType::T;

public:
    using Tile = TileType;
    static constexpr int extra_bytes = columns_at_once * 8;

    __device__ __forceinline__ void take(const PairJob& job, Tile& tile, const char* extras, Index, Index) {
        T large[Tile::row_tiles][2][4] = {};
        T small[Tile::row_tiles][2][4] = {};
        with_profile<T, Tile::kind>(job.profile, [&](auto profile) {
            tile.for_each_quad([&](T(&quad)[4], int m, int n) {
                profile(quad);
                if constexpr (turing_code) {
                    multiply_by_shuffles(quad, extras + n * 8 * extra_bytes, large[m], small[m]);
                } else {
                    for (int half = 0; half < 2; ++half) {
                        const char* weights =
                            extras + n * 8 * extra_bytes + (half * warp_size + threadIdx.x % warp_size) * 16;
                        multiply_quad(quad, weights, large[m][half], small[m][half]);
                    }
                }
            });
        });
#pragma unroll
        for (int i = 0; i < 4 * 2 * Tile::row_tiles; ++i) {
            const int m = i / 4 / 2;
            const int half = i / 4 % 2;
            totals_[m][half][i % 4] += large[m][half][i % 4] + small[m][half][i % 4];
        }
    }

    __device__ void finish(const PairJob& job, Index first_target) const {
#pragma unroll
        for (int i = 0; i < 8 * Tile::row_tiles; ++i) {
            const int m = i / 8;
            const int half = i / 4 % 2;
            const int e = i % 4;
            const int column = 8 * half + lane_column() + e % 2;
            if (column < job.columns) {
                partial_sum(job, column, first_target + 16 * m + 8 * (e / 2) + lane_row()) = totals_[m][half][e];
            }
        }
    }

private:
    __device__ __forceinline__ static void multiply_quad(T (&quad)[4], const char* weights, T (&large)[4],
                                                         T (&small)[4]) {
        if constexpr (std::is_same_v<T, float>) {
            const float4 w = *reinterpret_cast<const float4*>(weights);
            float low[4];
            for (int e = 0; e < 4; ++e) low[e] = quad[e] - tf32_part(quad[e]);
            multiply_tf32(small, quad, w.z, w.w);
            multiply_tf32(large, quad, w.x, w.y);
            multiply_tf32(small, low, w.x, w.y);
        } else {
            const double2 w = *reinterpret_cast<const double2*>(weights);
            multiply_double<false>(large, quad[0], quad[2], w.x);
            multiply_double<false>(small, quad[1], quad[3], w.y);
        }
    }

    /// The same on the multiply-add units, for both halves of the columns. Lane k of a row holds sources 2k and 2k + 1,
    /// whose weights in column c lie in slot 4c + k.
    __device__ __forceinline__ static void multiply_by_shuffles(const T (&quad)[4], const char* weights,
                                                                T (&even)[2][4], T (&odd)[2][4]) {
        using Slot = std::conditional_t<std::is_same_v<T, float>, float4, double2>;
#pragma unroll 1
        for (int k = 0; k < 4; ++k) {
            T values[4];
#pragma unroll
            for (int e = 0; e < 4; ++e) values[e] = __shfl_sync(all_lanes, quad[e], k, 4);
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                const int half = i / 2;
                Slot w = reinterpret_cast<const Slot*>(weights)[4 * (8 * half + lane_column() + i % 2) + k];
                if constexpr (std::is_same_v<T, float>) w = {w.x + w.z, w.y + w.w};
#pragma unroll
                for (int row = 0; row < 2; ++row) {
                    const int e = 2 * row + i % 2;
                    even[half][e] = fma(values[2 * row], w.x, even[half][e]);
                    odd[half][e] = fma(values[2 * row + 1], w.y, odd[half][e]);
                }
            }
        }
    }

    double totals_[Tile::row_tiles][2][4] = {};
};

}  // namespace mercer::cuda
