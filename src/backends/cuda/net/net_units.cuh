#pragma once

#include "backends/cuda/device/launch.cuh"
#include "ops/net/net_ops.hpp"

// A block that holds a net's top layers in registers: a thread owns four hidden units and their output weights.

namespace mercer::cuda {

/// The most outputs of a layer whose sums a thread keeps in registers.
inline constexpr int narrow = 16;
/// The rows up to which one block sums a column: beyond them, the library splits the work better.
inline constexpr Index most_rows_for_a_block = 2048;
inline constexpr int units_per_thread = 4;
inline constexpr int most_unit_warps = 8;

inline bool fits_in_a_block(Index hidden, Index outputs) {
    return hidden <= units_per_thread * most_unit_warps * warp_size && outputs <= narrow;
}

__host__ __device__ inline int threads_for_units(Index hidden) {
    return static_cast<int>(round_up(divide_up(hidden, units_per_thread), warp_size));
}

/// Calls `use(T(), Outputs<Bound>())` with the layer's type, and the least of a few bounds on its outputs.
template <class Use>
void with_output_bound(const Layer& output, const Use& use) {
    with_type(output.weights.dtype(), [&]<class T>(T type) {
        if (output.weights.cols() <= 2) return use(type, Outputs<2>());
        if (output.weights.cols() <= 10) return use(type, Outputs<10>());
        use(type, Outputs<narrow>());
    });
}

template <class T>
__device__ void blend_into(Blend blend, T gradient, T& out) {
    out = static_cast<T>(blend.factor) * gradient + (blend.keep == 0 ? 0 : static_cast<T>(blend.keep) * out);
}

/// Lane l gets the warp's sum of values[l % Count]. Each exchange halves the values that a lane still carries.
template <class T, int Count>
__device__ __forceinline__ T sum_by_lane(T (&values)[Count]) {
#pragma unroll
    for (int half = Count / 2; half > 0; half /= 2) {
        const bool upper = (threadIdx.x & half) != 0;
#pragma unroll
        for (int k = 0; k < Count / 2; ++k) {
            if (k >= half) continue;
            const T given = upper ? values[k] : values[k + half];
            values[k] = (upper ? values[k + half] : values[k]) + __shfl_xor_sync(all_lanes, given, half);
        }
    }
#pragma unroll
    for (int distance = Count; distance < warp_size; distance *= 2) {
        values[0] += __shfl_xor_sync(all_lanes, values[0], distance);
    }
    return values[0];
}

/// In float32 this works on integers that are ordered as the numbers are.
__device__ inline float warp_max(float value) {
    const auto ordered = [](int bits) { return bits ^ (bits >> 31 & 0x7fffffff); };
    return __int_as_float(ordered(lane_max(ordered(__float_as_int(value)))));
}
__device__ inline double warp_max(double value) {
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
        value = fmax(value, __shfl_xor_sync(all_lanes, value, distance));
    }
    return value;
}

/// From 1 to `narrow`, the quick one is good to 1e-6.
__device__ inline float quick_log(float x) { return __logf(x); }
__device__ inline double quick_log(double x) { return log(x); }

/// One thread's share, among the block's first `threads_for_units`. Beyond the layer's width, and beyond its outputs,
/// all weights are and stay 0.
template <class T, int Bound>
class Units {
public:
    struct Shared {
        alignas(16) T by_warp[2][narrow][most_unit_warps + 4];  ///< Padded against bank conflicts.
        alignas(16) T staged[most_unit_warps][warp_size * Bound];
    };

    T weights[units_per_thread][Bound] = {};
    T biases[units_per_thread];
    T values[units_per_thread];
    T unit_derivatives[units_per_thread];
    T output_bias;  ///< Of `lane_output()`.

    __device__ Units(const TopLayers& top, Shared& shared)
        : shared_(shared),
          activation_(top.activation),
          width_(static_cast<int>(top.output.weights.rows())),
          threads_(threads_for_units(width_)),
          outputs_{static_cast<int>(top.output.weights.cols())} {
        if (threadIdx.x < 2 * narrow) {
            for (T& share : shared.by_warp[threadIdx.x / narrow][lane_output()]) share = 0;
        }
        output_bias = lane_output() < outputs_.count ? elements<T>(top.output.biases)[lane_output()] : 0;
#pragma unroll
        for (int u = 0; u < units_per_thread; ++u) biases[u] = exists(u) ? elements<T>(top.hidden.biases)[index(u)] : 0;
        load_weights(elements<T>(top.output.weights));
        meet();
    }

    __device__ static int index(int u) {
        return static_cast<int>((threadIdx.x / warp_size * units_per_thread + u) * warp_size + threadIdx.x % warp_size);
    }
    __device__ bool exists(int u) const { return index(u) < width_; }
    __device__ Outputs<Bound> outputs() const { return outputs_; }
    __device__ static int lane_output() { return threadIdx.x % narrow; }

    /// Sets `values` and `unit_derivatives`. One branch serves all the units, so that their arithmetic overlaps.
    __device__ __forceinline__ void activate(const T (&sums)[units_per_thread]) {
        const auto by = [&](Activation activation) {
#pragma unroll
            for (int u = 0; u < units_per_thread; ++u) {
                const T value = activated(activation, sums[u] + biases[u]);
                values[u] = exists(u) ? value : 0;
                unit_derivatives[u] = activation_derivative(activation, value);
            }
        };
        if (activation_ == Activation::tanh) return by(Activation::tanh);
        if (activation_ == Activation::relu) return by(Activation::relu);
        activation_ == Activation::logistic ? by(Activation::logistic) : by(Activation::identity);
    }

    /// The block's sum for `lane_output()`. It holds the only barrier of a row.
    __device__ __forceinline__ T output_sum() {
        T shares[narrow] = {};
#pragma unroll
        for (int u = 0; u < units_per_thread; ++u) {
#pragma unroll
            for (int k = 0; k < Bound; ++k) shares[k] += values[u] * weights[u][k];
        }
        turn_ ^= 1;
        auto& by_warp = shared_.by_warp[turn_][lane_output()];
        const T share = sum_by_lane(shares);
        if (threadIdx.x % warp_size < narrow) by_warp[threadIdx.x / warp_size] = share;
        meet();
        T halves[2] = {output_bias, 0};
#pragma unroll
        for (int warp = 0; warp < most_unit_warps; ++warp) halves[warp % 2] += by_warp[warp];
        return halves[0] + halves[1];
    }

    /// `score_row` with an output in each lane: `z` is the thread's own. Returns its share of the loss, which adds
    /// up over the `narrow` lanes.
    __device__ __forceinline__ T score(Head head, T weight, T target, T factor, T& z) const {
        const bool is_output = lane_output() < outputs_.count;
        T loss = 0;
        if (head.link == OutputLink::softmax) {
            const T truth = lane_output() == static_cast<int>(target) ? 1 : 0;
            const T below_largest = z - warp_max(is_output ? z : std::numeric_limits<T>::lowest());
            const T power = is_output ? bounded_exp(below_largest) : 0;
            const T total = lane_sum(power, narrow);
            const T probability = power * reciprocal(total);
            z = probability - truth;
            loss = head.squared ? z * z / 2 : truth * (quick_log(total) - below_largest);
            if (head.squared) z = probability * (z - lane_sum(probability * z, narrow));
        } else {
            loss = output_loss(head, target, z);
        }
        const bool counts = is_output && weight != 0;
        z = counts ? factor * weight * z : 0;
        return counts ? weight * loss : 0;
    }

    /// Where `score`'s target lies in a row of labels, which has one for each output or else a class.
    __device__ static int target_column(MatrixView labels) {
        return 1 + lane_output() < labels.cols() ? 1 + lane_output() : 1;
    }

    /// Once a row. Wide loads of shared memory take fewer turns than shuffles.
    __device__ __forceinline__ void broadcast(T derivative, T (&by_output)[Bound]) const {
        T* staged = shared_.staged[threadIdx.x / warp_size];
        staged[threadIdx.x % warp_size] = derivative;
        __syncwarp();
#pragma unroll
        for (int k = 0; k < Bound; ++k) by_output[k] = staged[k];
    }

    __device__ __forceinline__ T delta(int u, const T (&derivatives)[Bound]) const {
        T sum = 0;
#pragma unroll
        for (int k = 0; k < Bound; ++k) sum += derivatives[k] * weights[u][k];
        return sum * unit_derivatives[u];
    }

    /// A step of the output weights. The weight decay by the fraction `shrink` would often be rounded away if it were
    /// applied by itself.
    __device__ __forceinline__ void move(const T (&steps)[Bound], T shrink) {
        const auto each_weight = [&](auto moved) {
#pragma unroll
            for (int u = 0; u < units_per_thread; ++u) {
#pragma unroll
                for (int k = 0; k < Bound; ++k) weights[u][k] = moved(weights[u][k], steps[k], values[u]);
            }
        };
        if (shrink == 0) return each_weight([](T weight, T step, T value) { return fma(step, value, weight); });
        each_weight([=](T weight, T step, T value) { return weight + (step * value - shrink * weight); });
    }

    __device__ __forceinline__ void store(const TopLayers& top) const {
#pragma unroll
        for (int u = 0; u < units_per_thread; ++u) {
            if (!exists(u)) continue;
            elements<T>(top.hidden.biases)[index(u)] = biases[u];
            outputs_.each(
                [&](int k) { elements<T>(top.output.weights)[index(u) * outputs_.count + k] = weights[u][k]; });
        }
        if (threadIdx.x < outputs_.count) elements<T>(top.output.biases)[threadIdx.x] = output_bias;
    }

    __device__ void meet() const { asm volatile("bar.sync 1, %0;" ::"r"(threads_) : "memory"); }

private:
    /// A warp reads its units' rows as one run, and deals them out through shared memory.
    __device__ __forceinline__ void load_weights(const T* all) {
        const int lane = threadIdx.x % warp_size;
#pragma unroll
        for (int u = 0; u < units_per_thread; ++u) {
            outputs_.each([&](int k) {
                const int at = (index(u) - lane) * outputs_.count + k * warp_size + lane;
                weights[u][k] = at < width_ * outputs_.count ? all[at] : 0;
            });
        }
        T* staged = shared_.staged[threadIdx.x / warp_size];
#pragma unroll
        for (int u = 0; u < units_per_thread; ++u) {
            outputs_.each([&](int k) { staged[k * warp_size + lane] = weights[u][k]; });
            __syncwarp();
            outputs_.each([&](int k) { weights[u][k] = staged[lane * outputs_.count + k]; });
            __syncwarp();
        }
    }

    Shared& shared_;
    Activation activation_;
    int width_;
    int threads_;
    Outputs<Bound> outputs_;
    int turn_ = 0;
};

}  // namespace mercer::cuda
