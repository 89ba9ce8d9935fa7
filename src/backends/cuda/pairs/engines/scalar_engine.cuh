#pragma once

#include "backends/cuda/pairs/engines/pipeline.cuh"
#include "backends/cuda/pairs/outputs/gradient_output.cuh"

// Pairs on the multiply-add units, by any metric as it is written. A thread owns 4 targets and 16 sources
// (8 in float64). Bound by instruction issue: two per coordinate for a distance.

namespace mercer::cuda {

template <class T, Kind kind, int RowTiles = 2>
struct ScalarEngine {
    using Tile = WarpTile<T, RowTiles, sizeof(T) == 4 ? 8 : 4, kind>;
    static constexpr bool adds_by_chunk = sizeof(T) == 4;
    static constexpr int blocks_per_multiprocessor = 2;

    __device__ __forceinline__ static void multiply(const PairJob& job, Tile& tile, const char* targets,
                                                    const char* sources, int dims) {
        const auto at = [&](int k) {
            return Coordinates<Tile>(reinterpret_cast<const T*>(targets), reinterpret_cast<const T*>(sources), dims, k);
        };
        const auto add_terms = [&](auto term) {
        // Each run of the loop starts by waiting for shared memory.
#pragma unroll(sizeof(T) == 4 ? 8 : 2)
            for (int k = 0; k < dims; ++k) {
                const Coordinates<Tile> x = at(k);
                tile.for_each_pair(
                    [&](T& sum, int row, int column) { sum = term(x.target(row), x.source(column), sum); });
            }
        };
        // For the metrics whose terms take two differences.
        const auto add_paired_terms = [&](auto term) {
#pragma unroll 1
            for (int k = 0; k < dims; k += 2) {
                const Coordinates<Tile> x = at(k);
                const Coordinates<Tile> y = at(k + 1);
                tile.for_each_pair([&](T& sum, int row, int column) {
                    sum = term(x.target(row) - x.source(column), y.target(row) - y.source(column), sum);
                });
            }
        };
        if constexpr (kind == Kind::dot_product) {
            add_terms([](T a, T b, T sum) { return fma(a, b, sum); });
        } else if (job.profile.metric == Metric::squared) {
            add_terms([](T a, T b, T sum) { return fma(a - b, a - b, sum); });
        } else if (job.profile.metric == Metric::absolute) {
            add_terms([](T a, T b, T sum) { return sum + fabs(a - b); });
        } else if (job.profile.metric == Metric::crossed) {
            add_paired_terms([](T x, T y, T sum) { return fma(x, y, sum); });
        } else if (job.profile.metric == Metric::split_squared) {
            add_paired_terms([](T x, T y, T sum) { return fma(x + y, x + y, sum); });
        } else {
#pragma unroll 1
            for (int k = 0; k < dims; ++k) {
                const Coordinates<Tile> x = at(k);
                tile.for_each_pair([&](T& sum, int row, int column) {
                    sum = fma(x.target(row) - x.source(column), contrast(x.target(row), x.source(column)), sum);
                });
            }
        }
    }
};

template <class T>
PairKernel scalar_kernel(const PairJob& job) {
    using Distances = ScalarEngine<T, Kind::distance>;
    using Products = ScalarEngine<T, Kind::dot_product>;
    if (decays(job.profile.shape)) {
        if (job.output == Output::gradient)
            return pipelined_kernel_for<Distances, Gradient<typename Distances::Tile>>(job);
        return pipelined_kernel<Distances>(job);
    }
    if (job.output == Output::gradient) return pipelined_kernel_for<Products, Gradient<typename Products::Tile>>(job);
    return pipelined_kernel<Products>(job);
}

}  // namespace mercer::cuda
