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
__global__ void pack(MatrixView weights, const T* factors, const unsigned long long* largest, int width, T* out) {
    for (Index e = grid_index(); e < Packing::padded(weights.rows()) * width; e += grid_stride()) {
        const Index source = e / width;
        const int column = static_cast<int>(e % width);
        T value = 0;
        if (source < weights.rows() && column < weights.cols()) {
            value = static_cast<T>(scalbn(weights(source, column), -exponent_of(largest[column])) * factors[source]);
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

template <class T>
__global__ void finish(PairJob job, const unsigned long long* largest, MutableMatrixView out) {
    const Index padded = Packing::padded(job.target_count);
    const int column = blockIdx.y;
    for (Index target = grid_index(); target < job.target_count; target += grid_stride()) {
        double sum = 0;
        for (Index split = 0; split < job.splits; ++split) {
            sum += job.partials[(split * job.columns + column) * padded + target];
        }
        sum = scalbn(sum * static_cast<const T*>(job.target_factors)[target], exponent_of(largest[column]));
        write(out, target, column, out(target, column) + sum);
    }
}

}  // namespace

PackedWeights pack_weights(const Card& card, const PairJob& job, MatrixView weights, const void* source_factors) {
    const int width = job.output == Output::one_sum ? 1 : columns_at_once;
    const Index count = Packing::padded(weights.rows()) * width;
    PackedWeights packed{allocate(card, count * (width == 1 ? size_of(job.dtype) : 8)),
                         allocate_array<unsigned long long>(card, job.columns)};
    check(cudaMemsetAsync(packed.largest.get(), 0, job.columns * sizeof(unsigned long long), stream()),
          "clearing memory");
    const dim3 grid(std::min(blocks_for(weights.rows()), 512U), job.columns);
    find_largest<<<grid, default_threads, 0, stream()>>>(weights, packed.largest.get());
    with_type(job.dtype, [&]<class T>(T) {
        pack<T><<<blocks_for(count), default_threads, 0, stream()>>>(weights, static_cast<const T*>(source_factors),
                                                                     packed.largest.get(), width,
                                                                     static_cast<T*>(packed.values.get()));
    });
    check_launch("packing weights");
    return packed;
}

void add_partials(const PairJob& job, const PackedWeights& weights, MutableMatrixView out) {
    const dim3 grid(blocks_for(job.target_count), job.columns);
    with_type(job.dtype,
              [&]<class T>(T) { finish<T><<<grid, default_threads, 0, stream()>>>(job, weights.largest.get(), out); });
    check_launch("adding partial sums");
}

}  // namespace mercer::cuda
