#pragma once

#include "backends/cpu/kernel_ops.hpp"
#include "ops/smo_ops.hpp"

namespace mercer::cpu {

/// The working-set method with a thread per problem.
class CpuSmoOps final : public SmoOps {
public:
    CpuSmoOps(const CpuKernelOps& kernels, int threads) : kernels_(kernels), threads_(threads) {}

    int preferred_capacity(Index problems) const override;
    Index problems_per_wave(const BatchShape& shape) const override;
    bool storing_pays(const BatchShape& shape) const override;
    double bytes_to_store(const BatchShape& shape) const override;
    std::unique_ptr<KernelValues> store_values(const KernelSource& source, std::span<const DualLayout> layouts,
                                               int capacity, Index budget) const override;

    void measure(const DualBatch& batch) const override;
    void select(const DualBatch& batch) const override;
    void optimise(const DualBatch& batch) const override;
    void list_coefficients(const DualBatch& batch, int piece, int pieces) const override;

private:
    const CpuKernelOps& kernels_;
    int threads_;
};

}  // namespace mercer::cpu
