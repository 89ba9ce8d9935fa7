// One block runs a whole group of patterns. A thread owns four hidden units, and keeps in registers their output
// weights and their sums for every pattern that is still to come. The only exchange is of the output sums, with one
// barrier for each pattern, so the speed is bound by the latency of that chain.

#include "backends/cuda/launch.cuh"
#include "backends/cuda/net_ops.hpp"

namespace mercer::cuda {
namespace {

constexpr int units_per_thread = 4;
constexpr int most_warps = 8;
constexpr int most_outputs = 16;

/// As many patterns as the registers hold.
template <class T>
constexpr int window = sizeof(T) == sizeof(float) ? most_deferred_patterns : 8;

/// Lane l gets the warp's sum of values[l % 16]. Each exchange halves the values that a lane still carries.
template <class T>
__device__ __forceinline__ T sum_by_output(T (&values)[most_outputs]) {
#pragma unroll
    for (int half = most_outputs / 2; half > 0; half /= 2) {
        const bool upper = (threadIdx.x & half) != 0;
#pragma unroll
        for (int k = 0; k < most_outputs / 2; ++k) {
            if (k >= half) continue;
            const T given = upper ? values[k] : values[k + half];
            values[k] = (upper ? values[k + half] : values[k]) + __shfl_xor_sync(all_lanes, given, half);
        }
    }
    return values[0] + __shfl_xor_sync(all_lanes, values[0], most_outputs);
}

/// One hidden unit. Beyond the layer's width, and beyond its outputs, all its weights are and stay 0.
template <class T, int Bound>
struct Unit {
    T coming[window<T>];  ///< The sum of each later pattern, so far. Every step moves them up by one.
    T weights[Bound];
    T bias;
    T value;
};

template <class T, int Bound>
__global__ void __launch_bounds__(most_warps* warp_size, 1) train_patterns(const __grid_constant__ PatternGroup group) {
    // reach[s][i] is the factor on pattern s's step in the sum of pattern s + 1 + i.
    __shared__ __align__(16) T reach[window<T>][window<T>];
    __shared__ T labels[window<T>][1 + most_outputs];
    __shared__ T by_warp[2][most_warps][most_outputs];

    const int count = static_cast<int>(group.hidden.rows());
    const int width = static_cast<int>(group.hidden.cols());
    const Outputs<Bound> outputs{static_cast<int>(group.output.weights.cols())};
    const int lane = threadIdx.x % warp_size;
    const int own_output = lane % most_outputs;
    const auto keep = [&](int steps) { return static_cast<T>(group.keeps[steps]); };
    const auto index_of = [&](int u) { return static_cast<int>(u * blockDim.x + threadIdx.x); };

    for (int e = threadIdx.x; e < window<T> * window<T>; e += blockDim.x) {
        const int s = e / window<T>;
        const int i = e % window<T>;
        reach[s][i] = s + 1 + i < count ? keep(i) * group.gram.at<T>(s, s + 1 + i) : 0;
    }
    const int label_width = static_cast<int>(group.labels.cols());
    for (int e = threadIdx.x; e < count * label_width; e += blockDim.x) {
        labels[e / label_width][e % label_width] = elements<T>(group.labels)[e];
    }
    if (threadIdx.x < most_outputs) {
        for (int warp = 0; warp < most_warps; ++warp) by_warp[0][warp][lane] = by_warp[1][warp][lane] = 0;
    }
    Unit<T, Bound> units[units_per_thread] = {};
#pragma unroll
    for (int u = 0; u < units_per_thread; ++u) {
        if (index_of(u) >= width) continue;
        units[u].bias = group.hidden_biases.at<T>(0, index_of(u));
        outputs.each([&](int k) { units[u].weights[k] = group.output.weights.at<T>(index_of(u), k); });
#pragma unroll
        for (int t = 0; t < window<T>; ++t) {
            if (t < count) units[u].coming[t] = keep(t) * group.hidden.at<T>(t, index_of(u));
        }
    }
    T output_bias = own_output < outputs.count ? group.output.biases.at<T>(0, own_output) : 0;
    const auto shrink = static_cast<T>(group.shrink);
    const auto factor = static_cast<T>(-group.rate);
    __syncthreads();

    for (int t = 0; t < count; ++t) {
        T shares[most_outputs] = {};
#pragma unroll
        for (int u = 0; u < units_per_thread; ++u) {
            Unit<T, Bound>& unit = units[u];
            unit.value = index_of(u) < width ? activated(group.activation, unit.coming[0] + unit.bias) : 0;
#pragma unroll
            for (int k = 0; k < Bound; ++k) shares[k] += unit.value * unit.weights[k];
        }
        const T share = sum_by_output(shares);
        if (lane < most_outputs) by_warp[t % 2][threadIdx.x / warp_size][lane] = share;
        __syncthreads();

        T total = output_bias;
#pragma unroll
        for (int warp = 0; warp < most_warps; ++warp) total += by_warp[t % 2][warp][own_output];
        T steps[Bound];
#pragma unroll
        for (int k = 0; k < Bound; ++k) steps[k] = __shfl_sync(all_lanes, total, k);
        const T loss = score_row(group.head, outputs, labels[t], factor, steps);
        if (threadIdx.x == 0) group.losses[t] = loss;
#pragma unroll
        for (int k = 0; k < Bound; ++k) output_bias += k == own_output ? steps[k] : 0;

#pragma unroll
        for (int u = 0; u < units_per_thread; ++u) {
            Unit<T, Bound>& unit = units[u];
            T step = 0;
#pragma unroll
            for (int k = 0; k < Bound; ++k) {
                step += steps[k] * unit.weights[k];
                unit.weights[k] += steps[k] * unit.value - shrink * unit.weights[k];
            }
            step *= slope_at(group.activation, unit.value);
            unit.bias += step;
#pragma unroll
            for (int i = 0; i + 1 < window<T>; ++i) unit.coming[i] = unit.coming[i + 1] + reach[t][i] * step;
            if (index_of(u) < width) group.hidden.at<T>(t, index_of(u)) = keep(count - 1 - t) * step;
        }
    }

#pragma unroll
    for (int u = 0; u < units_per_thread; ++u) {
        if (index_of(u) >= width) continue;
        group.hidden_biases.at<T>(0, index_of(u)) = units[u].bias;
        outputs.each([&](int k) { group.output.weights.at<T>(index_of(u), k) = units[u].weights[k]; });
    }
    if (threadIdx.x < outputs.count) group.output.biases.at<T>(0, threadIdx.x) = output_bias;
}

}  // namespace

Index CudaNetOps::deferred_patterns(DType dtype, Index hidden, Index outputs) const {
    if (hidden > units_per_thread * most_warps * warp_size || outputs > most_outputs) return 0;
    return dtype == DType::float32 ? window<float> : window<double>;
}

void CudaNetOps::run_patterns(const PatternGroup& group) const {
    const OnCard current(card_);
    const Index outputs = group.output.weights.cols();
    const auto threads = static_cast<unsigned>(round_up(divide_up(group.hidden.cols(), units_per_thread), warp_size));
    with_type(group.hidden.dtype(), [&]<class T>(T) {
        const auto kernel = outputs <= 2    ? train_patterns<T, 2>
                            : outputs <= 10 ? train_patterns<T, 10>
                                            : train_patterns<T, most_outputs>;
        kernel<<<1, threads, 0, stream()>>>(group);
    });
    check_launch("training on patterns");
}

}  // namespace mercer::cuda
