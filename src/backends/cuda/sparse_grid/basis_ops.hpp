#pragma once

#include "backends/cuda/device/gpu.hpp"
#include "ops/sparse_grid/basis_ops.hpp"

namespace mercer::cuda {

class CudaBasisOps final : public BasisOps {
public:
    explicit CudaBasisOps(const Gpu& gpu) : gpu_(gpu) {}

    std::vector<FeatureRange> survey(MatrixView rows) const override;
    void pack(MatrixView rows, const FeatureRange* ranges, const double* scales,
              MutableMatrixView packed) const override;
    std::shared_ptr<const PreparedBasis> prepare(std::shared_ptr<const BasisPlan> plan, DType dtype) const override;
    void evaluate(const PreparedBasis& basis, MatrixView packed, MatrixView coefficients,
                  MutableMatrixView values) const override;
    void accumulate(const PreparedBasis& basis, MatrixView packed, MatrixView values, double factor,
                    MutableMatrixView sums) const override;

private:
    const Gpu& gpu_;
};

}  // namespace mercer::cuda
