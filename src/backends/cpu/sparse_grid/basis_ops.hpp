#pragma once

#include "ops/sparse_grid/basis_ops.hpp"

namespace mercer::cpu {

class CpuBasisOps final : public BasisOps {
public:
    CpuBasisOps(int threads, Index budget) : threads_(threads), budget_(budget) {}

    std::vector<FeatureRange> survey(MatrixView rows) const override;
    void pack(MatrixView rows, const FeatureRange* ranges, const double* scales,
              MutableMatrixView packed) const override;
    std::shared_ptr<const PreparedBasis> prepare(std::shared_ptr<const BasisPlan> plan, DType dtype) const override;
    void evaluate(const PreparedBasis& basis, MatrixView packed, MatrixView coefficients,
                  MutableMatrixView values) const override;
    void accumulate(const PreparedBasis& basis, MatrixView packed, MatrixView values, double factor,
                    MutableMatrixView sums) const override;

private:
    int threads_;
    Index budget_;
};

}  // namespace mercer::cpu
