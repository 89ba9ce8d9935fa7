#pragma once

#include "ops/density/shift_ops.hpp"

namespace mercer::cpu {

class CpuShiftOps final : public ShiftOps {
public:
    explicit CpuShiftOps(int threads) : threads_(threads) {}

    Index advance(const Climbers& climbers, const Index* active, MatrixView sums, Index* still_active) const override;
    void nearest(MatrixView points, MatrixView centres, Neighbour* neighbours) const override;
    void ranked_distances(MatrixView points, Range rows, Index rank, double* distances) const override;

private:
    int threads_;
};

}  // namespace mercer::cpu
