#pragma once

#include "ops/density/density_ops.hpp"

namespace mercer::cpu {

class CpuDensityOps final : public DensityOps {
public:
    explicit CpuDensityOps(int threads) : threads_(threads) {}

    std::vector<Index> take_logarithms(MatrixView sums, double least, double offset, double* logs) const override;
    void leave_one_out(const Profile& profile, MatrixView points, const double* weights, std::span<const Index> rows,
                       double* logs) const override;
    double hermite_sum(const double* values, Index count, Range rows, double scale, int order) const override;

private:
    int threads_;
};

}  // namespace mercer::cpu
