#pragma once

#include <cuda/std/limits>

#include "backends/cuda/warp_tile.cuh"

// The outputs that only the scalar engine has. Each takes one weight column.

namespace mercer::cuda {

/// A sum that cannot underflow: each row's terms are measured from the largest exponent that it has met.
/// The extras are log₂ weights, and the partial result is a natural logarithm.
template <class TileType>
class LogSum {
    using T = typename TileType::T;
    static constexpr int rows = 2 * TileType::row_tiles;

public:
    using Tile = TileType;
    static constexpr int extra_bytes = sizeof(T);

    __device__ LogSum() {
        for (T& shift : shifts_) shift = ::cuda::std::numeric_limits<T>::lowest();
    }

    __device__ __forceinline__ void take(const PairJob& job, Tile& tile, const char* extras, Index, Index) {
        T largest[rows];
        T sums[rows] = {};
        for (int i = 0; i < rows; ++i) largest[i] = shifts_[i];
        with_tailed_curve<T>(job.profile, [&](auto curve) {
            tile.for_each_weighted(extras, [&](T& value, T log_weight, int row) {
                value = curve.exponent(value);
                largest[row] = fmax(largest[row], value + log_weight);
            });
            tile.for_each_weighted(extras, [&](T exponent, T log_weight, int row) {
                sums[row] += curve.factor(exponent) * fast_exp2(exponent + log_weight - largest[row]);
            });
        });
#pragma unroll
        for (int i = 0; i < rows; ++i) {
            // An approximate 2^0 would bias a long sum.
            if (largest[i] > shifts_[i]) totals_[i] *= fast_exp2(shifts_[i] - largest[i]);
            totals_[i] += sums[i];
            shifts_[i] = largest[i];
        }
    }

    __device__ void finish(const PairJob& job, Index first_target) const {
#pragma unroll
        for (int i = 0; i < rows; ++i) {
            double shift = shifts_[i];
            for (int distance = 1; distance < 4; distance *= 2)
                shift = fmax(shift, __shfl_xor_sync(all_lanes, shift, distance));
            const double total = lane_sum(totals_[i] * fast_exp2(shifts_[i] - shift), 4);
            if (lane_column() == 0)
                partial_sum(job, 0, first_target + 8 * i + lane_row()) = log(total) + std::numbers::ln2 * shift;
        }
    }

private:
    T shifts_[rows];
    double totals_[rows] = {};
};

/// Σ_i w_i slope(s_ij) δ_k for every coordinate k, where δ is target - source, or the source for a dot product.
/// A second pass over the coordinates reads them through the cache, and adds to partial sums that start from zero.
template <class TileType>
class Gradient {
    using T = typename TileType::T;
    static constexpr bool product = TileType::kind == Kind::dot_product;

public:
    using Tile = TileType;
    static constexpr int extra_bytes = sizeof(T);
    static_assert(Tile::row_tiles == 2, "each of four lanes adds up one row");

    __device__ __forceinline__ void take(const PairJob& job, Tile& tile, const char* extras, Index first_target,
                                         Index first_source) {
        const auto weigh = [&](auto curve) {
            tile.for_each_weighted(extras, [&](T& value, T weight, int) { value = weight * curve.slope(value); });
        };
        if constexpr (product) {
            with_product_curve<T>(job.profile, weigh);
        } else {
            with_decaying_curve<T>(job.profile, weigh);
        }

        const Packing& packing = job.packing;
        double* total = &partial_sum(job, 0, first_target + 8 * (threadIdx.x % 4) + lane_row());
        for (int chunk = 0; chunk < packing.chunks(); ++chunk) {
            const int dims = packing.dims_in(chunk);
            const auto* targets = reinterpret_cast<const T*>(
                job.targets + packing.offset(Packing::padded(job.target_count), chunk, first_target));
            const auto* sources = reinterpret_cast<const T*>(
                job.sources + packing.offset(Packing::padded(job.source_count), chunk, first_source));
#pragma unroll 1
            for (int k = 0; k < dims; ++k, total += Packing::padded(job.target_count)) {
                const Coordinates<Tile> at(targets, sources, dims, k);
                const double before = *total;
                T sums[4] = {};
                tile.for_each_pair([&](T weight, int row, int column) {
                    sums[row] =
                        fma(weight, product ? at.source(column) : at.target(row) - at.source(column), sums[row]);
                });
                *total = before + transposed_sum(sums, 1);
            }
        }
    }

    __device__ void finish(const PairJob&, Index) const {}
};

}  // namespace mercer::cuda
