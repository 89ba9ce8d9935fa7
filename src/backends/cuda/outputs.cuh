#pragma once

#include "backends/cuda/launch.cuh"
#include "backends/cuda/profiles.cuh"
#include "backends/cuda/tensor_instructions.cuh"

// What becomes of a tile of pair numbers. A warp owns 16 M targets and meets 8 N sources at a time; its lanes hold
// the tile as the tensor cores leave it (see tensor_instructions.cuh), whichever engine made it.
//
// An output is built once per thread, takes each tile with the sources' extras in shared memory, and then finishes.

namespace mercer::cuda {

template <class Value, int M, int N, Kind Profiles>
struct WarpTile {
    using T = Value;
    static constexpr int row_tiles = M;
    static constexpr int column_tiles = N;
    static constexpr Kind kind = Profiles;

    T values[M][N][4];

    template <class Function>
    __device__ __forceinline__ void for_each_quad(Function function) {
#pragma unroll
        for (int m = 0; m < M; ++m) {
#pragma unroll
            for (int n = 0; n < N; ++n) function(values[m][n], m, n);
        }
    }

    __device__ __forceinline__ void clear() {
        for_each_quad([](T(&quad)[4], int, int) { quad[0] = quad[1] = quad[2] = quad[3] = 0; });
    }
    __device__ __forceinline__ void add(const WarpTile& other) {
        for_each_quad([&](T(&quad)[4], int m, int n) {
            for (int e = 0; e < 4; ++e) quad[e] += other.values[m][n][e];
        });
    }
    __device__ __forceinline__ void apply(const Profile& profile) {
        with_profile<T, kind>(profile, [&](auto f) { for_each_quad([&](T(&quad)[4], int, int) { f(quad); }); });
    }
};

__device__ inline int lane_row() { return threadIdx.x % warp_size / 4; }
__device__ inline int lane_column() { return threadIdx.x % 4 * 2; }

/// A thread's four columns of a group of 16 points that is stored by `scalar_slot`.
template <class T>
struct alignas(16) FourColumns {
    T values[4];

    __device__ static FourColumns load(const T* group) {
        return reinterpret_cast<const FourColumns*>(group)[threadIdx.x % 4];
    }
};

/// A sum of any length whose error stays that of one addition (Kahan).
template <class T>
struct Total {
    T sum = 0;
    T excess = 0;

    __device__ void add(T term) {
        const T corrected = term - excess;
        const T next = sum + corrected;
        excess = (next - sum) - corrected;
        sum = next;
    }
    __device__ double value() const { return static_cast<double>(sum) - excess; }
};

__device__ inline double& partial_sum(const PairJob& job, int column, Index target) {
    const Index split = blockIdx.x % job.splits;
    return job.partials[(split * job.columns + column) * Packing::padded(job.target_count) + target];
}

/// One weight column: a multiply-add per pair.
template <class TileType>
class OneSum {
    using T = typename TileType::T;

public:
    using Tile = TileType;
    static constexpr int extra_bytes = sizeof(T);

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
                for (int half = 0; half < 2; ++half) {
                    const char* weights =
                        extras + n * 8 * extra_bytes + (half * warp_size + threadIdx.x % warp_size) * 16;
                    if (8 * half < job.columns) multiply_quad(quad, weights, large[m][half], small[m][half]);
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

    double totals_[Tile::row_tiles][2][4] = {};
};

/// Kernel values to memory. Each store instruction of a warp fills whole 32-byte sectors, the mirrored ones too.
template <class TileType>
class StoredBlock {
    using T = typename TileType::T;
    struct alignas(2 * sizeof(T)) Two {
        T values[2];
    };

public:
    using Tile = TileType;
    static constexpr int extra_bytes = sizeof(T);

    __device__ __forceinline__ void take(const PairJob& job, Tile& tile, const char* extras, Index first_target,
                                         Index first_source) {
        tile.apply(job.profile);
        const Index row = first_target + lane_row();
        if constexpr (Tile::kind == Kind::pair_factor) {
            const T* row_factors = static_cast<const T*>(job.target_factors) + row;
            const T* column_factors = reinterpret_cast<const T*>(extras) + lane_column();
            tile.for_each_quad([&](T(&quad)[4], int m, int n) {
                for (int e = 0; e < 4; ++e) {
                    quad[e] = fmin(quad[e] * row_factors[16 * m + 8 * (e / 2)] * column_factors[8 * n + e % 2], T(1));
                }
            });
        }

        const Index column = first_source + lane_column();
        const Index stride = job.out_stride;
        T* direct = static_cast<T*>(job.out) + row * stride + column;
        T* mirrored = static_cast<T*>(job.out) + column * stride + row;
        const Index end_target = first_target + 16 * Tile::row_tiles;
        const bool plain = end_target <= job.target_count &&
                           first_source + 8 * Tile::column_tiles <= job.source_count &&
                           (!job.symmetric || end_target <= first_source) && stride % 2 == 0 &&
                           reinterpret_cast<std::uintptr_t>(job.out) % sizeof(Two) == 0;
        if (plain) {
            tile.for_each_quad([&](T(&quad)[4], int m, int n) {
                for (int h = 0; h < 2; ++h) {
                    *reinterpret_cast<Two*>(direct + (16 * m + 8 * h) * stride + 8 * n) = {quad[2 * h],
                                                                                           quad[2 * h + 1]};
                }
                if (!job.symmetric) return;
                for (int e = 0; e < 4; ++e) mirrored[(8 * n + e % 2) * stride + 16 * m + 8 * (e / 2)] = quad[e];
            });
            return;
        }
        const auto within_tile = [](Index distance) {
            return static_cast<int>(max(min(distance, Index{1024}), Index{-1024}));
        };
        const int rows_left = within_tile(job.target_count - row);
        const int columns_left = within_tile(job.source_count - column);
        const int above_diagonal = job.symmetric ? within_tile(column - row) : 1024;
        tile.for_each_quad([&](T(&quad)[4], int m, int n) {
            for (int e = 0; e < 4; ++e) {
                const int i = 16 * m + 8 * (e / 2);
                const int j = 8 * n + e % 2;
                if (i >= rows_left || j >= columns_left || i - j > above_diagonal) continue;
                direct[i * stride + j] = quad[e];
                if (job.symmetric) mirrored[j * stride + i] = quad[e];
            }
        });
    }

    __device__ void finish(const PairJob&, Index) const {}
};

/// Calls `use` with the `std::type_identity` of the job's output.
template <class Tile, class Use>
PairKernel with_output(const PairJob& job, Use use) {
    if (job.output == Output::one_sum) return use(std::type_identity<OneSum<Tile>>{});
    if (job.output == Output::many_sums) return use(std::type_identity<ManySums<Tile>>{});
    return use(std::type_identity<StoredBlock<Tile>>{});
}

/// The tiles of sources that a block meets: every `splits`-th, from the diagonal on if the job is symmetric.
template <int TileTargets, int TileSources>
struct Walk {
    Index first_target;
    Index first_source;
    Index source_step;

    __device__ explicit Walk(const PairJob& job)
        : first_target(Index{blockIdx.x / job.splits} * TileTargets), source_step(Index{job.splits} * TileSources) {
        const int split = blockIdx.x % job.splits;
        const int diagonal = job.symmetric ? static_cast<int>(first_target / TileSources) : 0;
        first_source = Index{diagonal + (split + job.splits - diagonal % job.splits) % job.splits} * TileSources;
    }
};

}  // namespace mercer::cuda
