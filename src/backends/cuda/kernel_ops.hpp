#pragma once

#include "backends/cuda/pairs.hpp"

namespace mercer::cuda {

/// Chooses among the kernels of pairs.hpp, and cuts their work so that it fills the card.
class CudaKernelOps final : public KernelOps {
public:
    explicit CudaKernelOps(const Card& card);

    std::vector<double> column_means(MatrixView points) const override;
    Spread spread(MatrixView points, const double* centre) const override;

    Method gaussian_method(DType dtype, Index dims, double reach) const override;
    bool can_split(DType dtype) const override { return dtype == DType::float32; }
    Index bytes_per_point(DType dtype, Index dims, Index columns) const override;

    PackedPoints pack(const KernelPlan& plan, MatrixView points, RowChoice rows) const override;
    void add_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources, MatrixView weights,
                  MutableMatrixView out) const override;
    void block(const KernelPlan& plan, const PackedPoints& a, const PackedPoints& b,
               MutableMatrixView out) const override;

private:
    /// Picks the kernel for a job, and sets its `splits`.
    PairKernel prepare(PairJob& job) const;

    const Card& card_;
    bool hopper_;
};

}  // namespace mercer::cuda
