// All that lies between the library's products for the last hidden layer: one kernel whose blocks own rows, and in
// training one whose blocks own units. Memory binds them on many rows, and the launch on a usual batch.

#include "backends/cuda/net_ops.hpp"
#include "backends/cuda/net_units.cuh"

namespace mercer::cuda {
namespace {

constexpr int most_unit_threads = most_unit_warps * warp_size;

/// Calls `use(row, the sum of the thread's output)` for the block's rows, each of which is loaded during the last.
template <class T, int Bound, class Use>
__device__ __forceinline__ void for_each_row(const TopLayers& top, MatrixView hidden_sums, const Use& use) {
    __shared__ typename Units<T, Bound>::Shared shared;
    T next[units_per_thread];
    const auto load = [&](Index row) {
#pragma unroll
        for (int u = 0; u < units_per_thread; ++u) {
            const Index unit = u * blockDim.x + threadIdx.x;
            const bool exists = row < hidden_sums.rows() && unit < hidden_sums.cols();
            next[u] = exists ? elements<T>(hidden_sums)[row * hidden_sums.cols() + unit] : 0;
        }
    };
    load(blockIdx.x);
    Units<T, Bound> units(top, shared);
    for (Index row = blockIdx.x; row < hidden_sums.rows(); row += gridDim.x) {
        units.activate(next);
        load(row + gridDim.x);
        use(units, row, units.own_sum());
    }
}

template <class T, int Bound>
__global__ void __launch_bounds__(most_unit_threads) answer_rows(TopLayers top, MatrixView hidden_sums, T* sums) {
    for_each_row<T, Bound>(top, hidden_sums, [&](const Units<T, Bound>& units, Index row, T sum) {
        if (threadIdx.x < units.outputs().count) sums[row * units.outputs().count + threadIdx.x] = sum;
    });
}

/// The step's `values` hold the hidden sums at first, and its `sums` get the outputs' derivatives.
template <class T, int Bound>
__global__ void __launch_bounds__(most_unit_threads) train_rows(TopLayers top, Scoring scoring, TopStep step) {
    for_each_row<T, Bound>(top, step.values, [&](const Units<T, Bound>& units, Index row, T sum) {
        T derivatives[Bound];
        const T loss =
            units.score(sum, scoring.head, &scoring.labels.at<T>(row, 0), static_cast<T>(scoring.factor), derivatives);
        if (threadIdx.x == 0) scoring.losses[row] = loss;
        if (threadIdx.x < units.outputs().count) step.sums.at<T>(row, threadIdx.x) = units.own_of(derivatives);
#pragma unroll
        for (int u = 0; u < units_per_thread; ++u) {
            if (!units.exists(u)) continue;
            const Index at = row * step.values.cols() + units.index(u);
            elements<T>(step.values)[at] = units.values[u];
            elements<T>(step.deltas)[at] = units.delta(u, derivatives);
        }
    });
}

constexpr int units_per_block = 8;
constexpr int rows_at_once = default_threads / units_per_block;

/// The gradients of the output weights and the biases. The unit after the last is the output biases' 1.
template <class T, int Bound>
__global__ void __launch_bounds__(default_threads) add_unit_gradients(TopStep step) {
    constexpr int warps = default_threads / warp_size;
    __shared__ T by_warp[warps][Bound + 1][units_per_block];
    const auto width = static_cast<int>(step.values.cols());
    const Outputs<Bound> outputs{static_cast<int>(step.sums.cols())};
    const int place = threadIdx.x % units_per_block;
    const int unit = blockIdx.x * units_per_block + place;

    T sums[Bound + 1] = {};  // The last is for the unit's own bias.
#pragma unroll 4
    for (int row = threadIdx.x / units_per_block; row < step.values.rows(); row += rows_at_once) {
        const T value = unit < width ? elements<T>(step.values)[row * width + unit] : 1;
        sums[Bound] += unit < width ? elements<T>(step.deltas)[row * width + unit] : 0;
        outputs.each([&](int k) { sums[k] += value * elements<T>(step.sums)[row * outputs.count + k]; });
    }
#pragma unroll
    for (int k = 0; k <= Bound; ++k) {
        for (int distance = units_per_block; distance < warp_size; distance *= 2) {
            sums[k] += __shfl_xor_sync(all_lanes, sums[k], distance);
        }
        if (threadIdx.x % warp_size < units_per_block) by_warp[threadIdx.x / warp_size][k][place] = sums[k];
    }
    __syncthreads();

    const int k = threadIdx.x / units_per_block;
    if (k == Bound ? unit >= width : k >= outputs.count || unit > width) return;
    T sum = 0;
    for (int warp = 0; warp < warps; ++warp) sum += by_warp[warp][k][place];
    blend_into(step.blend, sum,
               k == Bound     ? step.hidden_gradient.biases.at<T>(0, unit)
               : unit < width ? step.output_gradient.weights.at<T>(unit, k)
                              : step.output_gradient.biases.at<T>(0, k));
}

/// As many as the card runs at once, since each must first load the output weights.
unsigned blocks_for_rows(const Card& card, MatrixView values) {
    const int most = card.multiprocessors * (3 * most_unit_threads / threads_for_units(values.cols()));
    return static_cast<unsigned>(std::min<Index>(values.rows(), most));
}

}  // namespace

void CudaNetOps::forward_top(MatrixView in, const TopLayers& top, MutableMatrixView values,
                             MutableMatrixView sums) const {
    if (!fits_in_a_block(values.cols(), sums.cols())) return NetOps::forward_top(in, top, values, sums);
    const OnCard current(card_);
    dense_.multiply(1, in, top.hidden.weights, 0, values);
    with_output_bound(top.output, [&]<class T, int Bound>(T, Outputs<Bound>) {
        answer_rows<T, Bound><<<blocks_for_rows(card_, values), threads_for_units(values.cols()), 0, stream()>>>(
            top, values, elements<T>(sums));
    });
    check_launch("running the last layers");
}

void CudaNetOps::train_top(MatrixView in, const TopLayers& top, const Scoring& scoring, const TopStep& step) const {
    const Index width = step.values.cols();
    if (!fits_in_a_block(width, step.sums.cols()) || in.rows() > most_rows_for_a_block) {
        return NetOps::train_top(in, top, scoring, step);
    }
    const OnCard current(card_);
    dense_.multiply(1, in, top.hidden.weights, 0, step.values);
    with_output_bound(top.output, [&]<class T, int Bound>(T, Outputs<Bound>) {
        train_rows<T, Bound>
            <<<blocks_for_rows(card_, step.values), threads_for_units(width), 0, stream()>>>(top, scoring, step);
        add_unit_gradients<T, Bound><<<divide_up(width + 1, units_per_block), default_threads, 0, stream()>>>(step);
    });
    check_launch("training the last layers");
    if (!step.in_deltas.empty()) backward(step.deltas, top.hidden, top.activation, in, step.in_deltas);
    dense_.multiply(step.blend.factor, transposed(in), step.deltas, step.blend.keep, step.hidden_gradient.weights);
}

}  // namespace mercer::cuda
