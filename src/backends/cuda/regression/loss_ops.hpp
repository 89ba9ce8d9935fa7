#pragma once

#include "backends/cuda/device/gpu.hpp"
#include "ops/regression/loss_ops.hpp"

namespace mercer::cuda {

class CudaLossOps final : public LossOps {
public:
    explicit CudaLossOps(const Gpu& gpu) : gpu_(gpu) {}

    double weigh_by_slopes(const Profile& profile, MatrixView a, MatrixView b, MatrixView weights,
                           MutableMatrixView slopes) const override;
    void rank_losses(const double* scores, const RankedPartners* partners, Range rows, double* losses,
                     double* slopes) const override;

private:
    const Gpu& gpu_;
};

}  // namespace mercer::cuda
