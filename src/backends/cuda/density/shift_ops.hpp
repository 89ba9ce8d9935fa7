#pragma once

#include "backends/cuda/device/gpu.hpp"
#include "ops/density/shift_ops.hpp"

namespace mercer::cuda {

class CudaShiftOps final : public ShiftOps {
public:
    explicit CudaShiftOps(const Gpu& gpu) : gpu_(gpu) {}

    Index advance(const Climbers& climbers, const Index* active, MatrixView sums, Index* still_active) const override;
    void nearest(MatrixView points, MatrixView centres, Neighbour* neighbours) const override;
    void ranked_distances(MatrixView points, Range rows, Index rank, double* distances) const override;

private:
    const Gpu& gpu_;
};

}  // namespace mercer::cuda
