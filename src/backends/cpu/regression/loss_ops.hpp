#pragma once

#include "ops/regression/loss_ops.hpp"

namespace mercer::cpu {

class CpuLossOps final : public LossOps {
public:
    explicit CpuLossOps(int threads) : threads_(threads) {}

    double weigh_by_slopes(const Profile& profile, MatrixView a, MatrixView b, MatrixView weights,
                           MutableMatrixView slopes) const override;
    void rank_losses(const double* scores, const RankedPartners* partners, Range rows, double* losses,
                     double* slopes) const override;

private:
    int threads_;
};

}  // namespace mercer::cpu
