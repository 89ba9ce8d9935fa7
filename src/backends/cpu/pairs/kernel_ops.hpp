#pragma once

#include <span>

#include "ops/pairs/kernel_ops.hpp"

namespace mercer::cpu {

/// Deals the loops of pair_loops.hpp out to threads.
class CpuKernelOps final : public KernelOps {
public:
    explicit CpuKernelOps(int threads) : threads_(threads) {}

    std::vector<double> column_means(MatrixView points) const override;
    Spread spread(MatrixView points, const double* centre) const override;

    ProductErrors product_errors(DType dtype, Index dims) const override;
    bool can_split(DType /*dtype*/) const override { return false; }
    bool mutual_sums_pay(const KernelPlan& /*plan*/) const override { return true; }
    bool stored_blocks_pay(DType /*dtype*/, Index /*columns*/) const override { return false; }
    Index bytes_per_point(DType dtype, Index dims, Index columns) const override;

    PackedPoints pack(const KernelPlan& plan, MatrixView points, RowChoice rows) const override;
    void add_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources, MatrixView weights,
                  MutableMatrixView out, TileLists lists) const override;
    void add_mutual_sums(const KernelPlan& plan, const WeightedPoints& a, const WeightedPoints& b) const override;
    void add_log_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                      MatrixView weights, MutableMatrixView out) const override;
    void add_gradients(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                       MatrixView weights, MatrixView cofactors, MutableMatrixView out) const override;
    void block(const KernelPlan& plan, const PackedPoints& a, const PackedPoints& b,
               MutableMatrixView out) const override;
    void screen(const KernelPlan& plan, const BoundedPoints& targets, const BoundedPoints& sources,
                PairMask mask) const override;

    /// `block`, with row i of the result at out[i]. It skips the zeros of sparse rows, and so is not exactly symmetric.
    void scattered_block(const KernelPlan& plan, const PackedPoints& a, const PackedPoints& b,
                         std::span<void* const> out) const;

private:
    int threads_;
};

}  // namespace mercer::cpu
