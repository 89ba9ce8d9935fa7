#pragma once

#include "backends/cuda/pairs/engines/warp_tile.cuh"

// Turns a tile of products into distances, as math/guard.hpp says. That takes four instructions a pair, and one vote.
// A pair that must be redone holds up its warp for a round trip to memory.

namespace mercer::cuda {

/// This lane's share of |a - b|², in packed units. A batch of loads is in flight before the first is used.
template <class Original, int BatchBytes>
__device__ double fraction_of_distance(const PairJob& job, Index target, Index source, int first, int step) {
    constexpr int batch = BatchBytes / sizeof(Original);
    const Original* a = &job.original_targets.points.at<Original>(job.original_targets.row(target), first);
    const Original* b = &job.original_sources.points.at<Original>(job.original_sources.row(source), first);
    const auto stretch = static_cast<Original>(job.stretch);
    double sum = 0;
#pragma unroll 1
    for (int left = static_cast<int>(job.dims) - first; left > 0;
         left -= batch * step, a += batch * step, b += batch * step) {
        Original ours[batch];
        Original theirs[batch];
#pragma unroll
        for (int i = 0; i < batch; ++i) {
            ours[i] = i * step < left ? __ldg(a + i * step) : 0;
            theirs[i] = i * step < left ? __ldg(b + i * step) : 0;
        }
#pragma unroll
        for (int i = 0; i < batch; i += 4) {
            Original squares = 0;
            for (int k = i; k < i + 4; ++k) {
                const Original difference = (ours[k] - theirs[k]) * stretch;
                squares = fma(difference, difference, squares);
            }
            sum += squares;
        }
    }
    return sum;
}

/// The s of one pair for each lane in `served`, by differences. The lanes of the warp share them out equally.
template <int BatchBytes>
__device__ __forceinline__ double distance_together(const PairJob& job, unsigned served, Index first_target,
                                                    Index first_source, int row, int column) {
    const int lane = threadIdx.x % warp_size;
    const int width_bits = 5 - (32 - __clz(__popc(served) - 1));
    const int width = 1 << width_bits;
    const int place = lane & (width - 1);
    const int owner = static_cast<int>(__fns(served, 0, (lane >> width_bits) + 1));
    const Index target = first_target + __shfl_sync(all_lanes, row, owner);
    const Index source = first_source + __shfl_sync(all_lanes, column, owner);
    double sum = 0;
    if (owner >= 0) {
        sum = job.original_targets.points.dtype() == DType::float32
                  ? fraction_of_distance<float, BatchBytes>(job, target, source, place, width)
                  : fraction_of_distance<double, BatchBytes>(job, target, source, place, width);
    }
    return __shfl_sync(all_lanes, lane_sum(sum, width), __popc(served & ((1U << lane) - 1)) * width) / 2;
}

/// It does nothing unless the tile is of `Kind::guarded`. A redo holds twice `BatchBytes` in each thread's registers.
template <class Tile, int BatchBytes = 32>
class TileGuard {
    using T = typename Tile::T;
    static constexpr bool active = Tile::kind == Kind::guarded;
    static constexpr int rows = 2 * Tile::row_tiles;
    static constexpr int columns = 2 * Tile::column_tiles;

public:
    /// Of `PairJob::source_thresholds`, which go to shared memory.
    static constexpr int source_bytes = active ? 2 * sizeof(T) : 0;

    __device__ TileGuard(const PairJob& job, Index first_target) {
        if constexpr (active) {
#pragma unroll
            for (int row = 0; row < rows; ++row) {
                const T* guards =
                    reinterpret_cast<const T*>(job.target_thresholds) + guard_slot(first_target + tile_row(row));
                norms_[row] = guards[0];
                thresholds_[row] = guards[Packing::group];
            }
        }
    }

    /// Leaves ±s in the tile, and returns whether the warp must `redo` some pair.
    __device__ __forceinline__ bool to_distances(Tile& tile, const char* sources) const {
        bool unsafe = false;
        if constexpr (active) {
            T least[rows];
            for (T& value : least) value = INFINITY;
            tile.for_each_pair([&](T& value, int row, int column) {
                value = (norms_[row] + of_source(sources, 0, column)) - value;
                least[row] = fmin(least[row], fabs(value) - of_source(sources, 1, column));
            });
            for (int row = 0; row < rows; ++row) unsafe |= least[row] < thresholds_[row];
            unsafe = __any_sync(all_lanes, unsafe) != 0;
        }
        return __builtin_expect(unsafe, false);
    }

    __device__ __forceinline__ void redo(const PairJob& job, Tile& tile, const char* sources, Index first_target,
                                         Index first_source) const {
        static_assert(rows * columns <= 64);
        asm volatile("" ::: "memory");  // Reading the thresholds again is cheaper than holding them.
        unsigned long long pairs = 0;
        tile.for_each_pair([&](T value, int row, int column) {
            if (fabs(value) < thresholds_[row] + of_source(sources, 1, column))
                pairs |= 1ULL << (row * columns + column);
        });
#pragma unroll 1
        for (unsigned asking = __ballot_sync(all_lanes, pairs != 0); asking != 0;
             asking = __ballot_sync(all_lanes, pairs != 0)) {
            // Long rows go four at a time, so that the lanes of each read whole sectors.
            unsigned waiting = job.dims > 64 ? asking : 0;
            for (int i = 0; i < 4; ++i) waiting &= waiting - 1;
            const unsigned served = asking & ~waiting;
            const bool is_served = (served >> threadIdx.x % warp_size & 1) != 0;
            const int pair = is_served ? __ffsll(static_cast<long long>(pairs)) - 1 : -1;
            if (is_served) pairs &= pairs - 1;
            const auto exact = static_cast<T>(distance_together<BatchBytes>(
                job, served, first_target, first_source, tile_row(pair / columns), tile_column(pair % columns)));
            tile.for_each_pair(
                [&](T& value, int row, int column) { value = pair == row * columns + column ? exact : value; });
        }
    }

private:
    /// A source's norm, or with `part` = 1 its threshold.
    __device__ __forceinline__ static T of_source(const char* sources, int part, int column) {
        const T* group = reinterpret_cast<const T*>(sources) + (column / 4 * 2 + part) * Packing::group;
        return FourColumns<T>::load(group).values[column % 4];
    }

    T norms_[rows] = {};
    T thresholds_[rows] = {};
};

}  // namespace mercer::cuda
