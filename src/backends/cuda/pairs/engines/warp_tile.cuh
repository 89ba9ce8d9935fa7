#pragma once

#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/device/tensor_instructions.cuh"
#include "backends/cuda/pairs/engines/profiles.cuh"

// A warp owns 16 M targets and meets 8 N sources at a time. Its lanes hold the tile of their pairs as the tensor
// cores leave it (see tensor_instructions.cuh), whichever engine made it.
//
// An output decides what becomes of the tiles. It is built once per thread, takes each tile with `extra_bytes` for
// each of its sources in shared memory, and then finishes.

namespace mercer::cuda {

__device__ inline int lane_row() { return threadIdx.x % warp_size / 4; }
__device__ inline int lane_column() { return threadIdx.x % 4 * 2; }

/// Where a thread's own rows and columns lie in its warp's tile.
__device__ inline int tile_row(int row) { return 8 * row + lane_row(); }
__device__ inline int tile_column(int column) { return column / 2 * 8 + lane_column() + column % 2; }

/// A thread's four columns of a group of 16 points that is stored by `scalar_slot`.
template <class T>
struct alignas(16) FourColumns {
    T values[4];

    __device__ static FourColumns load(const T* group) {
        return reinterpret_cast<const FourColumns*>(group)[threadIdx.x % 4];
    }
};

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

    /// Calls function(value, row, column), counting only the thread's own rows and columns.
    template <class Function>
    __device__ __forceinline__ void for_each_pair(Function function) {
        for_each_quad([&](T(&quad)[4], int m, int n) {
#pragma unroll
            for (int e = 0; e < 4; ++e) function(quad[e], 2 * m + e / 2, 2 * n + e % 2);
        });
    }

    /// Calls function(value, weight, row), with one column of packed weights.
    template <class Function>
    __device__ __forceinline__ void for_each_weighted(const char* weights, Function function) {
        for_each_pair([&](T& value, int row, int column) {
            const T* group = reinterpret_cast<const T*>(weights) + column / 4 * Packing::group;
            function(value, FourColumns<T>::load(group).values[column % 4], row);
        });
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

/// Coordinate k of a thread's rows and columns, from a chunk of `dims` in the scalar engine's packing.
template <class Tile>
class Coordinates {
    using T = typename Tile::T;

public:
    __device__ __forceinline__ Coordinates(const T* targets, const T* sources, int dims, int k) {
        const int group_size = Packing::group * dims;
        const T* lane_targets = targets + k * Packing::group + scalar_slot(lane_row());
#pragma unroll
        for (int row = 0; row < 2 * Tile::row_tiles; ++row)
            rows_[row] = lane_targets[row / 2 * group_size + row % 2 * scalar_slot(8)];
#pragma unroll
        for (int i = 0; i < Tile::column_tiles / 2; ++i)
            columns_[i] = FourColumns<T>::load(sources + k * Packing::group + i * group_size);
    }

    __device__ T target(int row) const { return rows_[row]; }
    __device__ T source(int column) const { return columns_[column / 4].values[column % 4]; }

private:
    T rows_[2 * Tile::row_tiles];
    FourColumns<T> columns_[Tile::column_tiles / 2];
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

/// Sums each of N values over N lanes that lie `stride` apart, and returns sum i in the i-th of those lanes.
/// Each exchange halves what a lane holds, so it takes N - 1 shuffles rather than N log₂ N.
template <class T, int N>
__device__ __forceinline__ T transposed_sum(T (&values)[N], int stride) {
#pragma unroll
    for (int half = N / 2; half > 0; half /= 2) {
        const bool upper = (threadIdx.x & half * stride) != 0;
#pragma unroll
        for (int i = 0; i < half; ++i) {
            const T given = upper ? values[i] : values[i + half];
            values[i] = (upper ? values[i + half] : values[i]) + __shfl_xor_sync(all_lanes, given, half * stride);
        }
    }
    return values[0];
}

__device__ inline double& partial_sum(const PairJob& job, int column, Index target) {
    const Index split = blockIdx.x % job.splits;
    return job.partials[(split * job.partial_columns() + column) * Packing::padded(job.target_count) + target];
}

/// The tiles of sources that a block meets: every `splits`-th of its list, or of all. A symmetric job leaves out
/// those before the diagonal's `TileLists::size` points.
template <int TileTargets, int TileSources>
class Walk {
public:
    __device__ explicit Walk(const PairJob& job)
        : first_target(Index{blockIdx.x / job.splits} * TileTargets),
          splits_(job.splits),
          first_(blockIdx.x % job.splits) {
        const Index target_tile = first_target / TileLists::size;
        int end = static_cast<int>(divide_up(job.source_count, TileSources));
        if (job.lists.starts != nullptr) {
            list_ = job.lists.tiles + job.lists.starts[target_tile];
            end = static_cast<int>(job.lists.starts[target_tile + 1] - job.lists.starts[target_tile]) * per_entry;
        }
        if (job.symmetric) first_ += static_cast<int>(target_tile) * per_entry;
        // The shuffle tells the compiler that the warp agrees, so that it can use its uniform registers.
        turns = __shfl_sync(all_lanes, max(end - first_ + splits_ - 1, 0) / splits_, 0);
    }

    __device__ Index first_source(int turn) const {
        const int place = first_ + turn * splits_;
        if (list_ == nullptr) return Index{place} * TileSources;
        return list_[place / per_entry] * TileLists::size + place % per_entry * TileSources;
    }

    Index first_target;
    int turns;

private:
    static constexpr int per_entry = TileLists::size / TileSources;

    int splits_;
    int first_;
    const int* list_ = nullptr;
};

}  // namespace mercer::cuda
