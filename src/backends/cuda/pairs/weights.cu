// What comes before and after a sum over pairs. A thread per element; bound by memory.

#include "backends/cuda/pairs/weights.hpp"

#include <cuda_fp16.h>

#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/device/tensor_instructions.cuh"
#include "math/log_weights.hpp"

namespace mercer::cuda {
namespace {

/// Neighbouring lanes take this many columns, which fill a sector of a row.
constexpr int column_run(Index columns) { return columns > columns_at_once ? 8 : 1; }

// blockIdx.y is a run of columns. Magnitudes order as their bits do, and a maximum is the same in any order.
__global__ void find_largest(MatrixView weights, unsigned long long* largest) {
    const int run = column_run(weights.cols());
    const Index column = min(Index{blockIdx.y} * run + threadIdx.x % run, weights.cols() - 1);
    double magnitude = 0;
    for (Index i = grid_index() / run; i < weights.rows(); i += grid_stride() / run)
        magnitude = fmax(magnitude, fabs(weights(i, column)));
    for (int distance = warp_size / 2; distance >= run; distance /= 2) {
        magnitude = fmax(magnitude, __shfl_xor_sync(all_lanes, magnitude, distance));
    }
    if (threadIdx.x % warp_size < run) atomicMax(largest + column, __double_as_longlong(magnitude));
}

__device__ int exponent_of(unsigned long long largest) {
    return largest == 0 ? 0 : ilogb(__longlong_as_double(largest));
}

template <class T>
__global__ void pack(MatrixView weights, const T* factors, const unsigned long long* largest, int width, T* out) {
    for (Index e = grid_index(); e < Packing::padded(weights.rows()) * width; e += grid_stride()) {
        const Index source = e / width;
        const int column = static_cast<int>(e % width);
        T value = 0;
        if (source < weights.rows() && column < weights.cols()) {
            const double scaled = scalbn(weights(source, column), -exponent_of(largest[column]));
            value = static_cast<T>(scaled * factors[source]);
        }
        const int p = static_cast<int>(source % Packing::group);
        if (width == 1) {
            out[source - p + scalar_slot(p)] = value;
            continue;
        }
        // Per 8 sources and 8 columns, 16 bytes for each lane: the right-hand operand of a tensor product.
        const Index lane = (source / 8 * 2 + column / 8) * warp_size + column % 8 * 4 + p % 8 / 2;
        T* lane_slots = out + lane * (16 / sizeof(T)) + p % 2;
        if constexpr (std::is_same_v<T, float>) {
            lane_slots[0] = tf32_part(value);
            lane_slots[2] = value - tf32_part(value);
        } else {
            lane_slots[0] = value;
        }
    }
}

constexpr unsigned long long sign_bit = 1ULL << 63;

// Numbers order as their bits do once a negative one's are all flipped, and the others' sign bit is set.
__global__ void find_largest_logarithm(MatrixView logs, unsigned long long* largest) {
    double value = -INFINITY;
    for (Index i = grid_index(); i < logs.rows(); i += grid_stride()) value = fmax(value, logs(i, 0));
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
        value = fmax(value, __shfl_xor_sync(all_lanes, value, distance));
    }
    const auto bits = static_cast<unsigned long long>(__double_as_longlong(value));
    if (threadIdx.x % warp_size == 0) atomicMax(largest, (bits & sign_bit) != 0 ? ~bits : bits | sign_bit);
}

__device__ double shift_of(unsigned long long largest, Output output) {
    const auto bits = static_cast<long long>((largest & sign_bit) != 0 ? largest ^ sign_bit : ~largest);
    return log_weight_shift(__longlong_as_double(bits), output == Output::log_sum);
}

template <class T>
__global__ void pack_logarithms(MatrixView logs, const T* factors, const unsigned long long* largest, Output output,
                                T* out) {
    const double shift = shift_of(*largest, output);
    for (Index source = grid_index(); source < Packing::padded(logs.rows()); source += grid_stride()) {
        double value = output == Output::log_sum ? -INFINITY : 0;
        if (source < logs.rows()) {
            const double logarithm = logs(source, 0) - shift;
            value = output == Output::log_sum ? std::numbers::log2e * logarithm : exp(logarithm) * factors[source];
        }
        const int p = static_cast<int>(source % Packing::group);
        out[source - p + scalar_slot(p)] = static_cast<T>(value);
    }
}

/// A tile of sources is laid out as a chunk of split points, whose coordinates are the sources.
__global__ void pack_wide(MatrixView weights, const float* factors, const unsigned long long* largest, int width,
                          __half* out) {
    for (Index e = grid_index(); e < Packing::padded(weights.rows()) * width; e += grid_stride()) {
        // Neighbouring threads fill an 8 × 8 matrix.
        const Index source = e / 8 / width * 8 + e % 8;
        const int column = static_cast<int>(e / 8 % width);
        float value = 0;
        if (source < weights.rows() && column < weights.cols()) {
            value = scalbn(weights(source, column), Wide::octave - exponent_of(largest[column])) * factors[source];
        }
        const int k = static_cast<int>(source % Wide::tile_sources);
        __half* place = out + (source - k) * width * 2 + split_slot(Wide::tile_sources, column, k);
        const __half high = __float2half(value);
        place[0] = high;
        place[high_to_low] = __float2half((value - __half2float(high)) * Wide::low_scale);
    }
}

/// The partial sums of one target and column, times the target's factor.
__device__ double total_of(const PairJob& job, Index column, Index target) {
    const Index padded = Packing::padded(job.target_count);
    double sum = 0;
    for (Index split = 0; split < job.splits; ++split)
        sum += job.partials[(split * job.partial_columns() + column) * padded + target];
    return sum * MatrixView(job.target_factors, job.dtype, padded, 1, 1, 1)(target, 0);
}

// A block owns a column. One with no weight counts as infinitely large.
__global__ void add_squares(PairJob job, const unsigned long long* largest, double* squares) {
    __shared__ double by_warp[warp_size];
    double partial = 0;
    for (Index target = threadIdx.x; target < job.target_count; target += blockDim.x) {
        const double total = total_of(job, blockIdx.x, target);
        partial += total * total;
    }
    partial = lane_sum(partial);
    if (threadIdx.x % warp_size == 0) by_warp[threadIdx.x / warp_size] = partial;
    __syncthreads();
    partial = lane_sum(by_warp[threadIdx.x % warp_size]);
    if (threadIdx.x == 0)
        squares[blockIdx.x] = blockIdx.x < job.columns && largest[blockIdx.x] == 0 ? INFINITY : partial;
}

__global__ void finish(PairJob job, const unsigned long long* largest, MutableMatrixView out, bool swap_columns) {
    const int run = column_run(job.columns);
    for (Index e = grid_index(); e < job.target_count * round_up(job.columns, run); e += grid_stride()) {
        const Index runs = e / (run * job.target_count);
        const auto place = static_cast<std::uint64_t>(e - runs * run * job.target_count);
        const Index target = run == 1 ? place : place / 8;
        const Index column = runs * run + (place & (run - 1));
        if (column >= job.columns) continue;
        const double sum = job.factor * total_of(job, swap_columns ? column ^ 1 : column, target);
        const int exponent = exponent_of(largest[job.output == Output::gradient ? 0 : column]);
        set_element(out, target, column, out(target, column) + scalbn(sum, exponent));
    }
}

__global__ void finish_logarithms(PairJob job, const unsigned long long* largest, MutableMatrixView out) {
    for (Index e = grid_index(); e < job.target_count * job.columns; e += grid_stride()) {
        const Index column = e / job.target_count;
        const Index target = e - column * job.target_count;
        double logarithm = -INFINITY;
        if (job.output == Output::log_sum) {
            for (Index split = 0; split < job.splits; ++split) {
                logarithm = log_add(logarithm, job.partials[split * Packing::padded(job.target_count) + target]);
            }
        } else {
            logarithm = log(total_of(job, column, target));
        }
        logarithm += log(job.factor) + shift_of(largest[column], job.output);
        set_element(out, target, column, log_add(out(target, column), logarithm));
    }
}

__global__ void finish_sources(PairJob job, const unsigned long long* largest, MutableMatrixView out) {
    const auto* words = reinterpret_cast<const long long*>(job.source_sums);
    for (Index source = grid_index(); source < job.source_count; source += grid_stride()) {
        const double fixed = words[source] + words[Packing::padded(job.source_count) + source] / second_word_scale;
        set_element(out, source, 0,
                    out(source, 0) + scalbn(job.factor * fixed / job.fixed_point_scale, exponent_of(*largest)));
    }
}

}  // namespace

PackedWeights pack_weights(const Gpu& gpu, const PairJob& job, MatrixView weights, const void* factors) {
    const bool wide = job.output == Output::wide_sums;
    const int width = wide ? Wide::width(job.columns) : job.output == Output::many_sums ? columns_at_once : 1;
    const Index count = Packing::padded(weights.rows()) * width;
    PackedWeights packed{allocate(gpu, count * (width == 1 || wide ? size_of(job.dtype) : 8)),
                         allocate_zeros<unsigned long long>(gpu, weights.cols())};
    const dim3 grid(std::min(blocks_for(weights.rows()), 512U), divide_up(weights.cols(), column_run(weights.cols())));
    find_largest<<<grid, default_threads, 0, stream()>>>(weights, packed.largest.get());
    with_type(job.dtype, [&]<class T>(T) {
        if (wide) {
            pack_wide<<<blocks_for(count), default_threads, 0, stream()>>>(weights, static_cast<const float*>(factors),
                                                                           packed.largest.get(), width,
                                                                           static_cast<__half*>(packed.values.get()));
            return;
        }
        pack<T><<<blocks_for(count), default_threads, 0, stream()>>>(
            weights, static_cast<const T*>(factors), packed.largest.get(), width, static_cast<T*>(packed.values.get()));
    });
    check_launch("packing weights");
    return packed;
}

PackedWeights pack_log_weights(const Gpu& gpu, const PairJob& job, MatrixView log_weights, const void* factors) {
    const Index count = Packing::padded(log_weights.rows());
    PackedWeights packed{allocate(gpu, count * size_of(job.dtype)), allocate_zeros<unsigned long long>(gpu, 1)};
    find_largest_logarithm<<<std::min(blocks_for(log_weights.rows()), 512U), default_threads, 0, stream()>>>(
        log_weights, packed.largest.get());
    with_type(job.dtype, [&]<class T>(T) {
        pack_logarithms<T><<<blocks_for(count), default_threads, 0, stream()>>>(
            log_weights, static_cast<const T*>(factors), packed.largest.get(), job.output,
            static_cast<T*>(packed.values.get()));
    });
    check_launch("packing weights");
    return packed;
}

bool underflow_is_harmless(const Gpu& gpu, const PairJob& job, const PackedWeights& weights) {
    const auto on_gpu = allocate_array<double>(gpu, job.partial_columns());
    add_squares<<<job.partial_columns(), warp_size * warp_size, 0, stream()>>>(job, weights.largest.get(),
                                                                               on_gpu.get());
    check_launch("measuring sums");
    std::vector<double> squares(job.partial_columns());
    download(on_gpu.get(), squares.data(), std::ssize(squares) * sizeof(double));
    constexpr double allowed = promised_accuracy(DType::float32) / 20;
    const double least = std::pow(Wide::underflow_error / allowed, 2) * squares.back();
    return std::all_of(squares.begin(), squares.end() - 1, [&](double square) { return square >= least; });
}

void add_partials(const PairJob& job, const PackedWeights& weights, MutableMatrixView out, bool swap_columns) {
    finish<<<blocks_for(job.target_count * job.columns), default_threads, 0, stream()>>>(job, weights.largest.get(),
                                                                                         out, swap_columns);
    check_launch("adding partial sums");
}

void add_log_partials(const PairJob& job, const PackedWeights& weights, MutableMatrixView out) {
    finish_logarithms<<<blocks_for(job.target_count * job.columns), default_threads, 0, stream()>>>(
        job, weights.largest.get(), out);
    check_launch("adding partial sums");
}

void add_source_sums(const PairJob& job, const PackedWeights& target_weights, MutableMatrixView out) {
    finish_sources<<<blocks_for(job.source_count), default_threads, 0, stream()>>>(job, target_weights.largest.get(),
                                                                                   out);
    check_launch("adding partial sums");
}

}  // namespace mercer::cuda
