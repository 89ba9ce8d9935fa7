#pragma once

#include "backends/cuda/pairs/weights.hpp"

namespace mercer::cuda {

/// Chooses among the kernels of pairs.hpp, and cuts their work so that it fills the GPU.
class CudaKernelOps final : public KernelOps {
public:
    CudaKernelOps(const Gpu& gpu, Index memory_budget);

    std::vector<double> column_means(MatrixView points) const override;
    Spread spread(MatrixView points, const double* centre) const override;

    ProductErrors product_errors(DType dtype, Index dims) const override;
    bool can_split(DType dtype) const override { return dtype == DType::float32; }
    bool mutual_sums_pay(const KernelPlan& plan) const override;
    bool stored_blocks_pay(DType dtype, Index columns) const override;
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

private:
    /// A launched job, and the memory that it points to.
    struct Sums {
        PairJob job;
        PackedWeights weights;
        std::shared_ptr<double> partials;
    };

    /// Turing rounds as Ampere does, and their bounds hold on every later GPU too.
    TensorCore core() const { return hopper_ ? hopper_core : ampere_core; }

    Sums start_sums(PairJob job, MatrixView weights, decltype(pack_weights)* pack_them = pack_weights) const;
    /// Returns false, and adds nothing, if the job has no wide form or that would miss the accuracy.
    bool try_wide_sums(PairJob job, MatrixView weights, MutableMatrixView out) const;
    /// Picks the kernel for a job, and sets its `splits`.
    PairKernel prepare(PairJob& job) const;

    const Gpu& gpu_;
    bool hopper_;
    Index spare_bytes_;
    Index spare_partials_;  ///< How many partial sums a job with few targets may spend on filling the GPU.
};

}  // namespace mercer::cuda
