#pragma once

#include "backends/cuda/pairs/engines/warp_tile.cuh"

// Pairs by differences, in up to four dimensions. A thread keeps a few targets in registers, and every lane reads the
// same sources from shared memory.

namespace mercer::cuda {

inline constexpr int few_dims_sources = 64;

template <class T, int Dims, int threads, int per_thread, Metric metric>
class FewDimsPairs {
public:
    __device__ explicit FewDimsPairs(const PairJob& job) : walk_(job) {
#pragma unroll
        for (int t = 0; t < per_thread; ++t) {
            const int p = threadIdx.x % Packing::group;
            for (int k = 0; k < Dims; ++k) {
                targets_[t][k] = reinterpret_cast<const T*>(
                    job.targets)[(target(t) - p) * Dims + k * Packing::group + scalar_slot(p)];
            }
        }
    }

    __device__ int turns() const { return walk_.turns; }
    __device__ Index target(int t) const { return walk_.first_target + t * threads + threadIdx.x; }

    /// Brings a tile of sources to shared memory. The whole block calls it.
    __device__ __forceinline__ void stage(const PairJob& job, int turn) const {
        // Points and weights are shuffled alike within a group, which a sum does not mind.
        const Index first = walk_.first_source(turn);
        const auto* points = reinterpret_cast<const FourColumns<T>*>(job.sources) + first / 4 * Dims;
        const auto* weights = reinterpret_cast<const FourColumns<T>*>(job.extras) + first / 4;
        __syncthreads();
        for (int i = threadIdx.x; i < few_dims_sources / 4 * Dims; i += threads) staged().points[i] = points[i];
        if (threadIdx.x < few_dims_sources / 4) staged().weights[threadIdx.x] = weights[threadIdx.x];
        __syncthreads();
    }

    /// Calls visit(t, metric, weight, i) for each pair of that tile with the thread's target t. i counts the pairs of
    /// four sources.
    template <class Visit>
    __device__ __forceinline__ void for_each_pair(Visit visit) const {
        const FourColumns<T>* points = staged().points;
        const FourColumns<T>* weights = staged().weights;
#pragma unroll 1
        for (int group = 0; group < few_dims_sources / Packing::group; ++group, points += 4 * Dims, weights += 4) {
#pragma unroll(sizeof(T) == 4 ? 4 : 1)
            for (int quarter = 0; quarter < 4; ++quarter) {
                FourColumns<T> sources[Dims];
                for (int k = 0; k < Dims; ++k) sources[k] = points[4 * k + quarter];
                const FourColumns<T> four_weights = weights[quarter];
#pragma unroll
                for (int i = 0; i < 4 * per_thread; ++i) {
                    const int t = i % per_thread;
                    const int source = i / per_thread;
                    visit(t, distance(targets_[t], sources, source), four_weights.values[source], i);
                }
            }
        }
    }

private:
    struct Staged {
        FourColumns<T> points[few_dims_sources / 4 * Dims];
        FourColumns<T> weights[few_dims_sources / 4];
    };

    __device__ static Staged& staged() {
        __shared__ Staged tile;
        return tile;
    }

    __device__ static T distance(const T (&target)[Dims], const FourColumns<T> (&sources)[Dims], int source) {
        T sum = 0;
#pragma unroll
        for (int k = 0; k < Dims; ++k) {
            const T difference = target[k] - sources[k].values[source];
            const T term = metric == Metric::squared ? difference * difference : fabs(difference);
            sum = k == 0 ? term : sum + term;
        }
        return sum;
    }

    Walk<threads * per_thread, few_dims_sources> walk_;
    T targets_[per_thread][Dims];
};

/// An exponential of a root takes two special-function operations and little else, so the multiply-add units take one
/// float32 exponential in six.
template <class Shape, class T>
__device__ __forceinline__ T balanced_value(const Shape& phi, T s, int turn) {
    if constexpr (Shape::shape == ProfileShape::exponential && std::is_same_v<T, float>) {
        if (turn % 6 == 5) {
            const float exponent = phi.exponent(s);
            const float power = series_exp2(exponent);
            return exponent < Exp2<float>::lowest ? 0 : power;
        }
    }
    return phi.value(s);
}

/// One sum. Bound by instruction issue, two per coordinate and about three more per pair; by the special-function
/// units where the profile takes a root; or by float64 arithmetic.
template <class T, int Dims, int threads, int per_thread, Metric metric, class Shape>
__global__ void __launch_bounds__(threads) few_dims_sum(const __grid_constant__ PairJob job) {
    const FewDimsPairs<T, Dims, threads, per_thread, metric> pairs(job);
    const Shape phi(job.profile);
    Total<T> totals[per_thread];
    for (int turn = 0; turn < pairs.turns(); ++turn) {
        pairs.stage(job, turn);
        T sums[per_thread] = {};
        pairs.for_each_pair(
            [&](int t, T s, T weight, int i) { sums[t] = fma(balanced_value(phi, s, i), weight, sums[t]); });
#pragma unroll
        for (int t = 0; t < per_thread; ++t) totals[t].add(sums[t]);
    }
#pragma unroll
    for (int t = 0; t < per_thread; ++t) partial_sum(job, 0, pairs.target(t)) = totals[t].value();
}

}  // namespace mercer::cuda
