#pragma once

#include <cuda/std/limits>

#include "backends/cuda/pairs/engines/warp_tile.cuh"

namespace mercer::cuda {

/// A sum of one weight column that cannot underflow: each row's terms are measured from the largest exponent that it
/// has met. The extras are log₂ weights, and the partial result is a natural logarithm.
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
        with_tailed_profile<T>(job.profile, [&](auto phi) {
            tile.for_each_weighted(extras, [&](T& value, T log_weight, int row) {
                value = phi.exponent(fabs(value));
                largest[row] = fmax(largest[row], value + log_weight);
            });
            tile.for_each_weighted(extras, [&](T exponent, T log_weight, int row) {
                sums[row] += phi.factor(exponent) * fast_exp2(exponent + log_weight - largest[row]);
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

}  // namespace mercer::cuda
