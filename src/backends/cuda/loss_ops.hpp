#pragma once

#include "backends/cuda/card.hpp"
#include "ops/loss_ops.hpp"

namespace mercer::cuda {

class CudaLossOps final : public LossOps {
public:
    explicit CudaLossOps(const Card& card) : card_(card) {}

    double weigh_by_slopes(const Profile& profile, MatrixView a, MatrixView b, MatrixView weights,
                           MutableMatrixView slopes) const override;
    void rank_losses(const double* scores, const RankedPartners* partners, Range rows, double* losses,
                     double* slopes) const override;

private:
    const Card& card_;
};

}  // namespace mercer::cuda
