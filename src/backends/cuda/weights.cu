// What comes before and after a sum over pairs. A thread per element; bound by memory.

#include "backends/cuda/weights.hpp"

#include "backends/cuda/launch.cuh"
#include "backends/cuda/tensor_instructions.cuh"

namespace mercer::cuda {
namespace {

// blockIdx.y is the column. Magnitudes order as their bits do, and a maximum is the same in any order.
__global__ void find_largest(MatrixView weights, unsigned long long* largest) {
    double own = 0;
    for (Index i = grid_index(); i < weights.rows(); i += grid_stride()) own = fmax(own, fabs(weights(i, blockIdx.y)));
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
        own = fmax(own, __shfl_xor_sync(all_lanes, own, distance));
    }
    if (threadIdx.x % warp_size == 0) atomicMax(largest + blockIdx.y, __double_as_longlong(own));
}

__device__ int exponent_of(unsigned long long largest) {
    return largest == 0 ? 0 : ilogb(__longlong_as_double(largest));
}

template <class T>
__global__ void pack(MatrixView weights, const T* factors, const unsigned long long* largest, int width, bool logarithm,
                     T* out) {
    for (Index e = grid_index(); e < Packing::padded(weights.rows()) * width; e += grid_stride()) {
        const Index source = e / width;
        const int column = static_cast<int>(e % width);
        T value = logarithm ? -INFINITY : 0;
        if (source < weights.rows() && column < weights.cols()) {
            const double scaled = scalbn(weights(source, column), -exponent_of(largest[column]));
            value = static_cast<T>(logarithm ? log2(scaled) : scaled * factors[source]);
        }
        const int p = static_cast<int>(source % Packing::group);
        if (width == 1) {
            out[source - p + scalar_slot(p)] = value;
            continue;
        }
        // Per 8 sources and 8 columns, 16 bytes for each lane: the right-hand operand of a tensor product.
        const Index lane = (source / 8 * 2 + column / 8) * warp_size + column % 8 * 4 + p % 8 / 2;
        T* own = out + lane * (16 / sizeof(T)) + p % 2;
        if constexpr (std::is_same_v<T, float>) {
            own[0] = tf32_part(value);
            own[2] = value - tf32_part(value);
        } else {
            own[0] = value;
        }
    }
}

/// The partial sums of one target and column, times the target's factor.
__device__ double total_of(const PairJob& job, Index column, Index target) {
    const Index padded = Packing::padded(job.target_count);
    double sum = 0;
    for (Index split = 0; split < job.splits; ++split)
        sum += job.partials[(split * job.columns + column) * padded + target];
    return sum * MatrixView(job.target_factors, job.dtype, padded, 1, 1, 1)(target, 0);
}

__global__ void finish(PairJob job, const unsigned long long* largest, MutableMatrixView out, bool swap_columns) {
    for (Index e = grid_index(); e < job.target_count * job.columns; e += grid_stride()) {
        const Index column = e / job.target_count;
        const Index target = e - column * job.target_count;
        const double sum = job.factor * total_of(job, swap_columns ? column ^ 1 : column, target);
        const int exponent = exponent_of(largest[job.output == Output::gradient ? 0 : column]);
        write(out, target, column, out(target, column) + scalbn(sum, exponent));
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
        logarithm += log(job.factor) + std::numbers::ln2 * exponent_of(largest[column]);
        write(out, target, column, log_add(out(target, column), logarithm));
    }
}

__global__ void finish_sources(PairJob job, const unsigned long long* largest, MutableMatrixView out) {
    const auto* words = reinterpret_cast<const long long*>(job.source_sums);
    for (Index source = grid_index(); source < job.source_count; source += grid_stride()) {
        const double fixed = words[source] + words[Packing::padded(job.source_count) + source] / second_word_scale;
        write(out, source, 0,
              out(source, 0) + scalbn(job.factor * fixed / job.fixed_point_scale, exponent_of(*largest)));
    }
}

}  // namespace

PackedWeights pack_weights(const Card& card, const PairJob& job, MatrixView weights, const void* factors) {
    const int width = job.output == Output::many_sums ? columns_at_once : 1;
    const Index count = Packing::padded(weights.rows()) * width;
    PackedWeights packed{allocate(card, count * (width == 1 ? size_of(job.dtype) : 8)),
                         allocate_zeros<unsigned long long>(card, weights.cols())};
    const dim3 grid(std::min(blocks_for(weights.rows()), 512U), weights.cols());
    find_largest<<<grid, default_threads, 0, stream()>>>(weights, packed.largest.get());
    with_type(job.dtype, [&]<class T>(T) {
        pack<T><<<blocks_for(count), default_threads, 0, stream()>>>(
            weights, static_cast<const T*>(factors), packed.largest.get(), width, job.output == Output::log_sum,
            static_cast<T*>(packed.values.get()));
    });
    check_launch("packing weights");
    return packed;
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
