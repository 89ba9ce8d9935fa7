#include "backends/cuda/pairs/block_ops.hpp"

#include "backends/cuda/device/launch.cuh"

namespace mercer::cuda {
namespace {

// A block owns a point of `a`. Its threads look up its features together, and then share the partners of one feature
// after another, so each sum has a fixed order. Bound by the latency of those scattered additions.
__global__ void __launch_bounds__(default_threads)
    sparse_pairs(Profile profile, SparseLists a, SparseLists b, MutableMatrixView out) {
    __shared__ Index firsts[default_threads];
    __shared__ Index ends[default_threads];
    const Index i = blockIdx.x;
    double* row = &out.at<double>(i, 0);
    for (Index j = threadIdx.x; j < out.cols(); j += default_threads) row[j] = 0;
    for (Index first = a.starts[i]; first < a.starts[i + 1]; first += default_threads) {
        const Range entries = piece_at(first, default_threads, a.starts[i + 1]);
        if (threadIdx.x < entries.count) {
            const Range partners = b.partners(profile.metric, a.keys[first + threadIdx.x]);
            firsts[threadIdx.x] = partners.first;
            ends[threadIdx.x] = partners.end();
        }
        __syncthreads();
        for (int e = 0; e < entries.count; ++e) {
            for (Index p = firsts[e] + threadIdx.x; p < ends[e]; p += default_threads) {
                row[b.keys[p]] += shared_term(profile.metric, a.values[first + e], b.values[p]);
            }
            __syncthreads();
        }
    }
    with_any_curve(profile, [&](auto curve) {
        for (Index j = threadIdx.x; j < out.cols(); j += default_threads) {
            row[j] = sparse_value(curve, row[j], a.from_zero[i], b.from_zero[j]);
        }
    });
}

// A thread per element of the result. Bound by memory.
__global__ void weigh_rows(MatrixView values, MatrixView weights, MutableMatrixView out) {
    for (Index e = grid_index(); e < out.rows() * out.cols(); e += grid_stride()) {
        const Index r = e / out.rows();
        const Index j = e - r * out.rows();
        double sum = 0;
#pragma unroll 8
        for (Index i = 0; i < values.rows(); ++i) sum += weights(i, r) * values(i, j);
        out.at<double>(j, r) += sum;
    }
}

// A thread per value. Bound by memory.
__global__ void multiply_each(MatrixView from, MutableMatrixView to) {
    for (Index e = grid_index(); e < to.cols(); e += grid_stride()) write(to, 0, e, to(0, e) * from(0, e));
}

// A warp per element of the result. Bound by float64 logarithms.
__global__ void sum_products(const PlainFactor* factors, Index count, double scale, MatrixView weights,
                             MutableMatrixView out) {
    const int lane = threadIdx.x % warp_size;
    for (Index e = grid_index() / warp_size; e < out.rows() * out.cols(); e += grid_stride() / warp_size) {
        const Index j = e / out.cols();
        const Index r = e - j * out.cols();
        double sum = log_sum_of_products(factors, count, weights, r, j, lane, warp_size);
        for (int distance = warp_size / 2; distance > 0; distance /= 2) {
            sum = log_add(sum, __shfl_xor_sync(all_lanes, sum, distance));
        }
        if (lane == 0) write(out, j, r, log_add(out(j, r), log(scale) + sum));
    }
}

}  // namespace

void CudaBlockOps::sparse_block(const Profile& profile, const SparseLists& a, const SparseLists& b,
                                MutableMatrixView out) const {
    const OnGpu current(gpu_);
    sparse_pairs<<<static_cast<unsigned>(out.rows()), default_threads, 0, stream()>>>(profile, a, b, out);
    check_launch("computing sparse kernel values");
}

void CudaBlockOps::add_weighted_rows(MatrixView values, MatrixView weights, MutableMatrixView out) const {
    const OnGpu current(gpu_);
    weigh_rows<<<blocks_for(out.rows() * out.cols()), default_threads, 0, stream()>>>(values, weights, out);
    check_launch("adding kernel values");
}

void CudaBlockOps::multiply_values(MatrixView from, MutableMatrixView to) const {
    const OnGpu current(gpu_);
    const Index count = to.rows() * to.cols();
    multiply_each<<<blocks_for(count), default_threads, 0, stream()>>>({from.data(), from.dtype(), 1, count, count, 1},
                                                                       {to.data(), to.dtype(), 1, count, count, 1});
    check_launch("multiplying kernel values");
}

void CudaBlockOps::add_log_sums_of_products(const PlainFactor* factors, Index count, double scale, MatrixView weights,
                                            MutableMatrixView out) const {
    const OnGpu current(gpu_);
    sum_products<<<blocks_for(out.rows() * out.cols() * warp_size), default_threads, 0, stream()>>>(
        factors, count, scale, weights, out);
    check_launch("adding products of kernels");
}

}  // namespace mercer::cuda
