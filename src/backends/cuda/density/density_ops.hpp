#pragma once

#include "backends/cuda/device/gpu.hpp"
#include "ops/density/density_ops.hpp"

namespace mercer::cuda {

class CudaDensityOps final : public DensityOps {
public:
    explicit CudaDensityOps(const Gpu& gpu) : gpu_(gpu) {}

    std::vector<Index> take_logarithms(MatrixView sums, double least, double offset, double* logs) const override;
    void leave_one_out(const Profile& profile, MatrixView points, const double* weights, std::span<const Index> rows,
                       double* logs) const override;
    double hermite_sum(const double* values, Index count, Range rows, double scale, int order) const override;

private:
    const Gpu& gpu_;
};

}  // namespace mercer::cuda
