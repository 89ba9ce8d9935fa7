#include "ops/pairs/block_ops.hpp"

#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/device/operators.hpp"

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
    with_any_profile(profile, [&](auto phi) {
        for (Index j = threadIdx.x; j < out.cols(); j += default_threads) {
            row[j] = sparse_value(phi, row[j], a.from_zero[i], b.from_zero[j]);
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

class CudaBlockOps final : public BlockOps {
public:
    explicit CudaBlockOps(const Gpu& gpu) : gpu_(gpu) {}

    void sparse_block(const Profile& profile, const SparseLists& a, const SparseLists& b,
                      MutableMatrixView out) const override {
        const OnGpu current(gpu_);
        sparse_pairs<<<static_cast<unsigned>(out.rows()), default_threads, 0, stream()>>>(profile, a, b, out);
        check_launch("computing sparse kernel values");
    }

    void add_weighted_rows(MatrixView values, MatrixView weights, MutableMatrixView out) const override {
        const OnGpu current(gpu_);
        weigh_rows<<<blocks_for(out.rows() * out.cols()), default_threads, 0, stream()>>>(values, weights, out);
        check_launch("adding kernel values");
    }

private:
    const Gpu& gpu_;
};

}  // namespace

std::shared_ptr<const BlockOps> make_block_ops(const Gpu& gpu) { return std::make_shared<const CudaBlockOps>(gpu); }

}  // namespace mercer::cuda
