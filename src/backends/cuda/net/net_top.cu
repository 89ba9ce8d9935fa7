// All that lies between the library's products for the last hidden layer: one kernel whose blocks own rows, and in
// training one whose blocks own units. Memory binds them on many rows, and the launch on a usual batch.

#include "backends/cuda/device/overlap.cuh"
#include "backends/cuda/net/net_ops.hpp"
#include "backends/cuda/net/net_units.cuh"
#include "backends/cuda/pairs/split_product.hpp"

namespace mercer::cuda {
namespace {

constexpr int most_unit_threads = most_unit_warps * warp_size;

constexpr int most_parts = 8;

/// The thread's sums in one row.
template <class T, int Bound>
__device__ __forceinline__ void load_sums(const T* row, Index width, T (&sums)[units_per_thread]) {
#pragma unroll
    for (int u = 0; u < units_per_thread; ++u) {
        const int unit = Units<T, Bound>::index(u);
        sums[u] = unit < width ? row[unit] : 0;
    }
}

template <class T, int Bound>
__global__ void __launch_bounds__(most_unit_threads) answer_rows(TopLayers top, MatrixView hidden_sums, T* out) {
    __shared__ typename Units<T, Bound>::Shared shared;
    Units<T, Bound> units(top, shared);
    const auto row_at = [&](Index row) { return elements<T>(hidden_sums) + row * hidden_sums.cols(); };
    for (Index row = blockIdx.x; row < hidden_sums.rows(); row += gridDim.x) {
        const Index later = row + 4 * gridDim.x;
        const int run = units_per_thread * threadIdx.x;
        if (later < hidden_sums.rows() && run < hidden_sums.cols()) prefetch(row_at(later) + run);
        T sums[units_per_thread];
        load_sums<T, Bound>(row_at(row), hidden_sums.cols(), sums);
        units.activate(sums);
        const T sum = units.output_sum();
        if (threadIdx.x < units.outputs().count) out[row * units.outputs().count + threadIdx.x] = sum;
    }
}

/// A block owns a row. The hidden sums come in `parts`, one below another. The step's `sums` get the outputs'
/// derivatives.
template <class T, int Bound>
__global__ void __launch_bounds__(most_unit_threads)
    train_rows(TopLayers top, Scoring scoring, TopStep step, const T* hidden_sums, int parts) {
    __shared__ typename Units<T, Bound>::Shared shared;
    let_next_kernel_start();
    await_last_kernel();
    const int row = blockIdx.x;
    const auto width = static_cast<int>(step.values.cols());
    // All the loads start before any is used.
    const T weight = scoring.labels.at<T>(row, 0);
    const T target = scoring.labels.at<T>(row, Units<T, Bound>::target_column(scoring.labels));
    T by_part[most_parts][units_per_thread] = {};
#pragma unroll
    for (int part = 0; part < most_parts; ++part) {
        if (part < parts) load_sums<T, Bound>(hidden_sums + (part * gridDim.x + row) * width, width, by_part[part]);
    }
    Units<T, Bound> units(top, shared);
#pragma unroll
    for (int e = units_per_thread; e < most_parts * units_per_thread; ++e) {
        by_part[0][e % units_per_thread] += by_part[e / units_per_thread][e % units_per_thread];
    }
    units.activate(by_part[0]);

    T output = units.output_sum();
    const T loss = lane_sum(units.score(scoring.head, weight, target, static_cast<T>(scoring.factor), output), narrow);
    if (threadIdx.x == 0) scoring.losses[row] = loss;
    if (threadIdx.x < units.outputs().count) step.sums.at<T>(row, threadIdx.x) = output;
    T derivatives[Bound];
    units.broadcast(output, derivatives);
#pragma unroll
    for (int u = 0; u < units_per_thread; ++u) {
        if (!units.exists(u)) continue;
        elements<T>(step.values)[row * width + units.index(u)] = units.values[u];
        elements<T>(step.deltas)[row * width + units.index(u)] = units.delta(u, derivatives);
    }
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
    const int row_group = threadIdx.x / units_per_block;
    const bool writes = row_group == Bound ? unit < width : row_group < outputs.count && unit <= width;
    T* const out = row_group == Bound ? elements<T>(step.hidden_gradient.biases) + unit
                   : unit < width     ? elements<T>(step.output_gradient.weights) + unit * outputs.count + row_group
                                      : elements<T>(step.output_gradient.biases) + row_group;
    await_last_kernel();
    T result = writes && step.blend.keep != 0 ? *out : 0;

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

    if (!writes) return;
    T sum = 0;
    for (int warp = 0; warp < warps; ++warp) sum += by_warp[warp][row_group][place];
    blend_into(step.blend, sum, result);
    *out = result;
}

/// A small batch has too few tiles to fill the GPU, so its product is split evenly along the inputs.
int parts_for(const Gpu& gpu, MatrixView in, const TopStep& step) {
    constexpr Index tile = 64;
    const Index tiles = divide_up(in.rows(), tile) * divide_up(step.values.cols(), tile);
    Index parts =
        std::min({Index{most_parts}, 2 * gpu.multiprocessors / tiles, in.cols() / tile, step.spare.rows() / in.rows()});
    while (parts > 1 && in.cols() % parts != 0) --parts;
    return static_cast<int>(std::max<Index>(parts, 1));
}

/// As many as the GPU runs at once, since each must first load the output weights.
unsigned blocks_for_rows(const Gpu& gpu, MatrixView values) {
    const int most = gpu.multiprocessors * (3 * most_unit_threads / threads_for_units(values.cols()));
    return static_cast<unsigned>(std::min<Index>(values.rows(), most));
}

}  // namespace

void CudaNetOps::forward_top(MatrixView in, const TopLayers& top, MutableMatrixView values,
                             MutableMatrixView sums) const {
    if (!fits_in_a_block(values.cols(), sums.cols())) return NetOps::forward_top(in, top, values, sums);
    const OnGpu current(gpu_);
    const bool has_room = (in.rows() + values.cols()) * in.cols() * size_of(in.dtype()) <= spare_bytes_;
    if (!has_room || !try_split_product(kernels_, in, top.hidden.weights, values)) {
        dense_.multiply(1, in, top.hidden.weights, 0, values);
    }
    with_output_bound(top.output, [&]<class T, int Bound>(T, Outputs<Bound>) {
        answer_rows<T, Bound><<<blocks_for_rows(gpu_, values), threads_for_units(values.cols()), 0, stream()>>>(
            top, values, elements<T>(sums));
    });
    check_launch("running the last layers");
}

void CudaNetOps::train_top(MatrixView in, const TopLayers& top, const Scoring& scoring, const TopStep& step) const {
    const Index width = step.values.cols();
    if (!fits_in_a_block(width, step.sums.cols()) || in.rows() > most_rows_for_a_block) {
        return NetOps::train_top(in, top, scoring, step);
    }
    const OnGpu current(gpu_);
    const int parts = parts_for(gpu_, in, step);
    const MutableMatrixView hidden_sums = parts == 1 ? step.values : step.spare;
    dense_.multiply_in_parts(in, top.hidden.weights, parts, hidden_sums);
    with_output_bound(top.output, [&]<class T, int Bound>(T, Outputs<Bound>) {
        launch_early(gpu_, train_rows<T, Bound>, in.rows(), threads_for_units(width), top, scoring, step,
                     elements<T>(hidden_sums), parts);
        launch_early(gpu_, add_unit_gradients<T, Bound>, divide_up(width + 1, units_per_block), default_threads, step);
    });
    check_launch("training the last layers");
    if (!step.in_deltas.empty()) backward(step.deltas, top.hidden, top.activation, in, step.in_deltas);
    dense_.multiply(step.blend.factor, transposed(in), step.deltas, step.blend.keep, step.hidden_gradient.weights);
}

}  // namespace mercer::cuda
