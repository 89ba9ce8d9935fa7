// A wide layer is a library product and one pass over its result. A narrow one, such as an output layer, would leave
// the library's tiles empty, so each of its steps is one kernel. At the usual batch sizes all are bound by the launch.

#include <numeric>
#include <vector>

#include "backends/cuda/net/net_ops.hpp"
#include "backends/cuda/net/net_units.cuh"

namespace mercer::cuda {
namespace {

constexpr int warps = default_threads / warp_size;

/// Each block leaves the sum of its share.
template <class T>
__global__ void add_squares(const T* values, Index count, double* sums) {
    __shared__ double by_warp[warps];
    double sum = 0;
    for (Index e = grid_index(); e < count; e += grid_stride()) sum += static_cast<double>(values[e]) * values[e];
    sum = lane_sum(sum);
    if (threadIdx.x % warp_size == 0) by_warp[threadIdx.x / warp_size] = sum;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (int warp = 1; warp < warps; ++warp) sum += by_warp[warp];
    sums[blockIdx.x] = sum;
}

template <class T>
__global__ void activate(const T* biases, Activation activation, Index rows, int cols, T* sums) {
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (col >= cols) return;
    const T bias = biases[col];
    for (Index row = blockIdx.y; row < rows; row += gridDim.y) {
        sums[row * cols + col] = activated(activation, sums[row * cols + col] + bias);
    }
}

/// `lanes` lanes own a row, and share its inputs.
template <class T>
__global__ void forward_narrow(MatrixView in, Layer layer, Activation activation, int lanes, MutableMatrixView out) {
    const Outputs<narrow> outputs{static_cast<int>(out.cols())};
    const int lane = threadIdx.x % lanes;
    // Whole warps stay in the loop, since they shuffle.
    for (Index first = Index{blockIdx.x} * blockDim.x / lanes; first < in.rows(); first += grid_stride() / lanes) {
        const Index row = first + threadIdx.x / lanes;
        T sums[narrow] = {};
        for (Index i = lane; row < in.rows() && i < in.cols(); i += lanes) {
            const T value = in.at<T>(row, i);
            const T* weights = &layer.weights.at<T>(i, 0);
            outputs.each([&](int k) { sums[k] += value * weights[k]; });
        }
        outputs.each([&](int k) {
            const T sum = lane_sum(sums[k], lanes) + layer.biases.at<T>(0, k);
            if (row < in.rows() && lane == k % lanes) out.at<T>(row, k) = activated(activation, sum);
        });
    }
}

template <class T>
__global__ void backward_narrow(MatrixView deltas, MatrixView weights, Activation activation, const T* in,
                                T* in_deltas) {
    for (Index e = grid_index(); e < deltas.rows() * weights.rows(); e += grid_stride()) {
        const Index row = e / weights.rows();
        const T* row_deltas = &deltas.at<T>(row, 0);
        const T* unit = &weights.at<T>(e - row * weights.rows(), 0);
        T sum = 0;
        for (int k = 0; k < deltas.cols(); ++k) sum += row_deltas[k] * unit[k];
        in_deltas[e] = sum * activation_derivative(activation, in[e]);
    }
}

template <class T>
__global__ void scale_by_derivatives(Activation activation, const T* values, Index count, T* deltas) {
    for (Index e = grid_index(); e < count; e += grid_stride())
        deltas[e] *= activation_derivative(activation, values[e]);
}

/// A lane owns an input, the last of which is the bias's 1. The block's warps share the rows.
template <class T>
__global__ void gradient_narrow(MatrixView in, MatrixView deltas, Blend blend, Layer out) {
    __shared__ T by_warp[warps][narrow][warp_size];
    const Outputs<narrow> outputs{static_cast<int>(deltas.cols())};
    const int lane = threadIdx.x % warp_size;
    const int warp = threadIdx.x / warp_size;
    const Index input = Index{blockIdx.x} * warp_size + lane;
    T sums[narrow] = {};
#pragma unroll 4
    for (Index row = warp; row < in.rows(); row += warps) {
        const T value = input < in.cols() ? in.at<T>(row, input) : 1;
        const T* row_deltas = &deltas.at<T>(row, 0);
        outputs.each([&](int k) { sums[k] += value * row_deltas[k]; });
    }
    outputs.each([&](int k) { by_warp[warp][k][lane] = sums[k]; });
    __syncthreads();
    for (int k = warp; k < outputs.count && input <= in.cols(); k += warps) {
        T sum = 0;
        for (int other = 0; other < warps; ++other) sum += by_warp[other][k][lane];
        blend_into(blend, sum, input < in.cols() ? out.weights.at<T>(input, k) : out.biases.at<T>(0, k));
    }
}

/// A lane owns a column, and a warp every (warps × gridDim.y)-th row. Block (x, y) writes to row y.
template <class T>
__global__ void add_rows(MatrixView rows, Blend blend, MutableMatrixView out) {
    __shared__ T by_warp[warps][warp_size];
    const int lane = threadIdx.x % warp_size;
    const int warp = threadIdx.x / warp_size;
    const Index col = Index{blockIdx.x} * warp_size + lane;
    T sum = 0;
#pragma unroll 4
    for (Index row = blockIdx.y * warps + warp; col < rows.cols() && row < rows.rows(); row += gridDim.y * warps) {
        sum += rows.at<T>(row, col);
    }
    by_warp[warp][lane] = sum;
    __syncthreads();
    if (warp != 0 || col >= rows.cols()) return;
    for (int other = 1; other < warps; ++other) sum += by_warp[other][lane];
    blend_into(blend, sum, out.at<T>(blockIdx.y, col));
}

template <int Moments, class T>
__global__ void update_weights(StepRule rule, const T* gradient, Index penalised, Index size, T* weights, T* moments) {
    for (Index i = grid_index(); i < size; i += grid_stride()) {
        update_weight<Moments>(rule, i < penalised ? static_cast<T>(rule.penalty) : T{0}, gradient, i, size, weights,
                               moments);
    }
}

template <class T>
__global__ void score_rows(Scoring scoring, MutableMatrixView sums) {
    const auto score = [&](Index row, auto outputs, T* z) {
        scoring.losses[row] =
            score_row(scoring.head, outputs, &scoring.labels.at<T>(row, 0), static_cast<T>(scoring.factor), z);
    };
    const int count = static_cast<int>(sums.cols());
    for (Index row = grid_index(); row < sums.rows(); row += grid_stride()) {
        T* row_sums = &sums.at<T>(row, 0);
        if (count > narrow) {
            score(row, Outputs<>{count}, row_sums);
            continue;
        }
        const Outputs<narrow> outputs{count};
        T held[narrow] = {};
        outputs.each([&](int k) { held[k] = row_sums[k]; });
        score(row, outputs, held);
        outputs.each([&](int k) { row_sums[k] = held[k]; });
    }
}

unsigned blocks_across(Index cols, int per_block) { return static_cast<unsigned>(divide_up(cols, per_block)); }

}  // namespace

double CudaNetOps::sum_of_squares(MatrixView values) const {
    const OnGpu current(gpu_);
    const Index count = values.rows() * values.cols();
    std::vector<double> sums(std::min(blocks_for(count), 1024U));
    const auto on_gpu = allocate_array<double>(gpu_, std::ssize(sums));
    with_type(values.dtype(), [&]<class T>(T) {
        add_squares<T><<<sums.size(), default_threads, 0, stream()>>>(elements<T>(values), count, on_gpu.get());
    });
    check_launch("adding squares");
    download(on_gpu.get(), sums.data(), std::ssize(sums) * Index{sizeof(double)});
    return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void CudaNetOps::forward(MatrixView in, const Layer& layer, Activation activation, MutableMatrixView out) const {
    const OnGpu current(gpu_);
    with_type(in.dtype(), [&]<class T>(T) {
        const bool has_few_inputs = in.cols() <= 2 * warp_size;
        if (out.cols() <= narrow && (has_few_inputs || in.rows() <= most_rows_for_a_block)) {
            const int lanes = has_few_inputs ? 4 : warp_size;
            forward_narrow<T>
                <<<blocks_for(in.rows() * lanes), default_threads, 0, stream()>>>(in, layer, activation, lanes, out);
            return;
        }
        dense_.multiply(1, in, layer.weights, 0, out);
        const int threads = static_cast<int>(std::min<Index>(round_up(out.cols(), warp_size), default_threads));
        const dim3 grid(blocks_across(out.cols(), threads), static_cast<unsigned>(std::min<Index>(out.rows(), 4096)));
        activate<T><<<grid, threads, 0, stream()>>>(elements<T>(layer.biases), activation, out.rows(),
                                                    static_cast<int>(out.cols()), elements<T>(out));
    });
    check_launch("running a layer");
}

void CudaNetOps::backward(MatrixView deltas, const Layer& layer, Activation activation, MatrixView in,
                          MutableMatrixView in_deltas) const {
    const OnGpu current(gpu_);
    const Index count = in.rows() * in.cols();
    with_type(in.dtype(), [&]<class T>(T) {
        if (deltas.cols() <= narrow) {
            backward_narrow<T><<<blocks_for(count), default_threads, 0, stream()>>>(
                deltas, layer.weights, activation, elements<T>(in), elements<T>(in_deltas));
            return;
        }
        dense_.multiply(1, deltas, transposed(layer.weights), 0, in_deltas);
        if (activation == Activation::identity) return;
        scale_by_derivatives<T><<<blocks_for(count), default_threads, 0, stream()>>>(activation, elements<T>(in), count,
                                                                                     elements<T>(in_deltas));
    });
    check_launch("running a layer backwards");
}

void CudaNetOps::add_gradient(MatrixView in, MatrixView deltas, Blend blend, const Layer& out) const {
    const OnGpu current(gpu_);
    const bool is_short = in.rows() <= most_rows_for_a_block;
    with_type(in.dtype(), [&]<class T>(T) {
        if (deltas.cols() <= narrow && is_short) {
            gradient_narrow<T>
                <<<blocks_across(in.cols() + 1, warp_size), default_threads, 0, stream()>>>(in, deltas, blend, out);
            return;
        }
        dense_.multiply(blend.factor, transposed(in), deltas, blend.keep, out.weights);
        constexpr unsigned slabs = 128;
        const unsigned across = blocks_across(deltas.cols(), warp_size);
        const auto storage = is_short ? nullptr : allocate_array<T>(gpu_, slabs * deltas.cols());
        const MutableMatrixView partials(storage.get(), slabs, deltas.cols());
        if (!is_short) add_rows<T><<<dim3(across, slabs), default_threads, 0, stream()>>>(deltas, Blend(), partials);
        add_rows<T>
            <<<across, default_threads, 0, stream()>>>(is_short ? deltas : MatrixView(partials), blend, out.biases);
    });
    check_launch("taking a layer's gradient");
}

void CudaNetOps::update(const StepRule& rule, MatrixView gradient, Index penalised, MutableMatrixView weights,
                        MutableMatrixView moments) const {
    const OnGpu current(gpu_);
    with_type(weights.dtype(), [&]<class T>(T) {
        const auto kernel = rule.moments == 0   ? update_weights<0, T>
                            : rule.moments == 1 ? update_weights<1, T>
                                                : update_weights<2, T>;
        kernel<<<blocks_for(weights.cols()), default_threads, 0, stream()>>>(rule, elements<T>(gradient), penalised,
                                                                             weights.cols(), elements<T>(weights),
                                                                             static_cast<T*>(moments.data()));
    });
    check_launch("updating the weights");
}

void CudaNetOps::score(const Scoring& scoring, MutableMatrixView sums) const {
    const OnGpu current(gpu_);
    with_type(sums.dtype(), [&]<class T>(T) {
        score_rows<T><<<blocks_for(sums.rows()), default_threads, 0, stream()>>>(scoring, sums);
    });
    check_launch("taking the loss");
}

}  // namespace mercer::cuda
