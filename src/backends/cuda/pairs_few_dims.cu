// One float32 sum by differences, in up to four dimensions. A thread keeps three targets in registers (two if there
// are few), and every lane reads the same sources from shared memory. Bound by instruction issue, two per coordinate
// and about three more per pair, or by the special-function units where the curve takes a root.

#include "backends/cuda/warp_tile.cuh"

namespace mercer::cuda {
namespace {

constexpr int tile_sources = 64;

template <int Dims, Metric metric>
__device__ float distance(const float (&target)[Dims], const FourColumns<float> (&sources)[Dims], int source) {
    float sum = 0;
#pragma unroll
    for (int k = 0; k < Dims; ++k) {
        const float difference = target[k] - sources[k].values[source];
        const float term = metric == Metric::squared ? difference * difference : fabsf(difference);
        sum = k == 0 ? term : sum + term;
    }
    return sum;
}

/// An exponential of a root takes two special-function operations and little else, so the multiply-add units take one
/// exponential in six.
template <class Shape>
__device__ __forceinline__ float value_of(const Shape& curve, float s, int turn) {
    if (Shape::shape != Curve::exponential || turn % 6 != 5) return curve.value(s);
    const float exponent = curve.exponent(s);
    const float power = series_exp2(exponent);
    return exponent < Exp2<float>::lowest ? 0 : power;
}

template <int Dims, int threads, int per_thread, Metric metric, class Shape>
__global__ void __launch_bounds__(threads) few_dims_sum(const __grid_constant__ PairJob job) {
    const Walk<threads * per_thread, tile_sources> walk(job);
    const Shape curve(job.profile);
    float targets[per_thread][Dims];
#pragma unroll
    for (int t = 0; t < per_thread; ++t) {
        const int p = threadIdx.x % Packing::group;
        const Index group = walk.first_target + t * threads + threadIdx.x - p;
        for (int k = 0; k < Dims; ++k) {
            targets[t][k] =
                reinterpret_cast<const float*>(job.targets)[group * Dims + k * Packing::group + scalar_slot(p)];
        }
    }

    Total<float> totals[per_thread];
    for (int turn = 0; turn < walk.turns; ++turn) {
        // Points and weights are shuffled alike within a group, which a sum does not mind.
        const Index first = walk.first_source(turn);
        const auto* points = reinterpret_cast<const FourColumns<float>*>(job.sources) + first / 4 * Dims;
        const auto* weights = reinterpret_cast<const FourColumns<float>*>(job.extras) + first / 4;
        __shared__ FourColumns<float> staged_points[tile_sources / 4 * Dims];
        __shared__ FourColumns<float> staged_weights[tile_sources / 4];
        __syncthreads();
        for (int i = threadIdx.x; i < tile_sources / 4 * Dims; i += threads) staged_points[i] = points[i];
        if (threadIdx.x < tile_sources / 4) staged_weights[threadIdx.x] = weights[threadIdx.x];
        __syncthreads();
        points = staged_points;
        weights = staged_weights;
        float sums[per_thread] = {};
#pragma unroll 1
        for (int group = 0; group < tile_sources / Packing::group; ++group, points += 4 * Dims, weights += 4) {
#pragma unroll
            for (int quarter = 0; quarter < 4; ++quarter) {
                FourColumns<float> sources[Dims];
                for (int k = 0; k < Dims; ++k) sources[k] = points[4 * k + quarter];
                const FourColumns<float> own_weights = weights[quarter];
#pragma unroll
                for (int i = 0; i < 4 * per_thread; ++i) {
                    const int t = i % per_thread;
                    const int source = i / per_thread;
                    sums[t] = fma(value_of(curve, distance<Dims, metric>(targets[t], sources, source), i),
                                  own_weights.values[source], sums[t]);
                }
            }
        }
#pragma unroll
        for (int t = 0; t < per_thread; ++t) totals[t].add(sums[t]);
    }
#pragma unroll
    for (int t = 0; t < per_thread; ++t)
        partial_sum(job, 0, walk.first_target + t * threads + threadIdx.x) = totals[t].value();
}

template <int Dims, int threads, int per_thread>
PairKernel kernel_for(const PairJob& job) {
    if constexpr (Dims < few_dims) {
        if (job.packing.dims > Dims) return kernel_for<Dims + 1, threads, per_thread>(job);
    }
    const auto kernel = [](auto* function) -> PairKernel {
        return {reinterpret_cast<const void*>(function), threads, 0, threads * per_thread, tile_sources};
    };
    if (job.profile.metric == Metric::absolute) {
        return kernel(few_dims_sum<Dims, threads, per_thread, Metric::absolute, CurveOf<Curve::exponential, float>>);
    }
    return with_decaying_curve<float>(job.profile, [&]<class Shape>(Shape) {
        return kernel(few_dims_sum<Dims, threads, per_thread, Metric::squared, Shape>);
    });
}

}  // namespace

PairKernel few_dims_kernel(const PairJob& job) {
    return job.target_count <= 256 ? kernel_for<1, 64, 2>(job) : kernel_for<1, 128, 3>(job);
}

}  // namespace mercer::cuda
