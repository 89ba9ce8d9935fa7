#pragma once

#include "backends/cuda/pairs/engines/warp_tile.cuh"

namespace mercer::cuda {

/// Σ_i w_i derivative(s_ij) δ_k for every feature k, with the δ of `KernelPlan::gradient_factor`, on the scalar engine.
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
        const auto weigh = [&](auto phi) {
            tile.for_each_weighted(extras, [&](T& value, T weight, int) { value = weight * phi.derivative(value); });
        };
        if constexpr (product) {
            with_product_profile<T>(job.profile, weigh);
        } else {
            with_decaying_profile<T>(job.profile, weigh);
        }
        if (!job.cofactors.empty()) {
            tile.for_each_pair([&](T& value, int row, int column) {
                value *= static_cast<T>(job.cofactors(min(first_source + tile_column(column), job.source_count - 1),
                                                      min(first_target + tile_row(row), job.target_count - 1)));
            });
        }

        const Metric metric = job.profile.metric;
        if constexpr (product) {
            add_deltas<Metric::product>(job, tile, first_target, first_source);
        } else if (metric == Metric::absolute) {
            add_deltas<Metric::absolute>(job, tile, first_target, first_source);
        } else if (metric == Metric::chi2) {
            add_deltas<Metric::chi2>(job, tile, first_target, first_source);
        } else {
            add_deltas<Metric::squared>(job, tile, first_target, first_source);
        }
    }

    __device__ void finish(const PairJob&, Index) const {}

private:
    template <Metric metric>
    __device__ __forceinline__ static T delta(T target, T source) {
        if constexpr (metric == Metric::absolute || metric == Metric::chi2) {
            return term_derivative<metric>(target, source);
        } else {
            return metric == Metric::product ? source : target - source;
        }
    }

    template <Metric metric>
    __device__ __forceinline__ static void add_deltas(const PairJob& job, Tile& tile, Index first_target,
                                                      Index first_source) {
        const Packing& packing = job.packing;
        // The two parts of a split coordinate add to one total.
        const int last_part = job.profile.metric == Metric::split_squared ? 1 : 0;
        double* total = &partial_sum(job, 0, first_target + 8 * (threadIdx.x % 4) + lane_row());
        for (int chunk = 0; chunk < packing.chunks(); ++chunk) {
            const int dims = packing.dims_in(chunk);
            const auto* targets = reinterpret_cast<const T*>(
                job.targets + packing.offset(Packing::padded(job.target_count), chunk, first_target));
            const auto* sources = reinterpret_cast<const T*>(
                job.sources + packing.offset(Packing::padded(job.source_count), chunk, first_source));
#pragma unroll 1
            for (int k = 0; k < dims; ++k) {
                const Coordinates<Tile> at(targets, sources, dims, k);
                const double before = *total;
                T sums[4] = {};
                tile.for_each_pair([&](T weight, int row, int column) {
                    sums[row] = fma(weight, delta<metric>(at.target(row), at.source(column)), sums[row]);
                });
                *total = before + transposed_sum(sums, 1);
                if ((k & last_part) == last_part) total += Packing::padded(job.target_count);
            }
        }
    }
};

}  // namespace mercer::cuda
