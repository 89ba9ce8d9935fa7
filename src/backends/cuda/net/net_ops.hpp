#pragma once

#include "backends/cuda/device/dense_ops.hpp"
#include "backends/cuda/pairs/kernel_ops.hpp"
#include "ops/net/net_ops.hpp"

namespace mercer::cuda {

class CudaNetOps final : public NetOps {
public:
    CudaNetOps(const Gpu& gpu, Index memory_budget)
        : gpu_(gpu), dense_(gpu), kernels_(gpu, memory_budget), spare_bytes_(memory_budget / 16) {}

    Index group_bytes() const override { return Index{512} << 20; }
    double sum_of_squares(MatrixView values) const override;

    void forward(MatrixView in, const Layer& layer, Activation activation, MutableMatrixView out) const override;
    void backward(MatrixView deltas, const Layer& layer, Activation activation, MatrixView in,
                  MutableMatrixView in_deltas) const override;
    void add_gradient(MatrixView in, MatrixView deltas, Blend blend, const Layer& out) const override;
    void update(const StepRule& rule, MatrixView gradient, Index penalised, MutableMatrixView weights,
                MutableMatrixView moments) const override;

    void score(const Scoring& scoring, MutableMatrixView sums) const override;

    void forward_top(MatrixView in, const TopLayers& top, MutableMatrixView values,
                     MutableMatrixView sums) const override;
    void train_top(MatrixView in, const TopLayers& top, const Scoring& scoring, const TopStep& step) const override;

    bool can_run_patterns(Index hidden, Index outputs) const override;
    void run_patterns(const PatternRun& run) const override;

    void im2col(const Windows& windows, MatrixView images, MutableMatrixView patches) const override;
    void col2im(const Windows& windows, MatrixView patch_deltas, Activation activation, MatrixView images,
                MutableMatrixView deltas) const override;

    void fill_noise(const ImageShape& shape, std::uint64_t first, MutableMatrixView fields) const override;
    void fill_affine(const ImageShape& shape, std::uint64_t first, const AffineLimits& limits,
                     MutableMatrixView fields) const override;
    void displace(const ImageShape& shape, MatrixView images, MatrixView fields, MutableMatrixView out) const override;

private:
    const Gpu& gpu_;
    CudaDenseOps dense_;
    CudaKernelOps kernels_;
    Index spare_bytes_;  ///< Memory that a faster path may take beyond the caller's plan.
};

}  // namespace mercer::cuda
