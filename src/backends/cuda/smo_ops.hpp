#pragma once

#include "backends/cuda/card.hpp"
#include "ops/smo_ops.hpp"

namespace mercer::cuda {

/// The working-set method with a thread block per problem.
class CudaSmoOps final : public SmoOps {
public:
    CudaSmoOps(const Card& card, const KernelOps& kernels) : card_(card), kernels_(kernels) {}

    int preferred_capacity(Index problems) const override;
    Index problems_per_wave(const BatchShape& shape) const override { return shape.problems; }
    bool storing_pays(const BatchShape& shape) const override;
    double bytes_to_store(const BatchShape& shape) const override;
    std::unique_ptr<KernelValues> store_values(const KernelSource& source, std::span<const DualLayout> layouts,
                                               int capacity, Index budget) const override;

    void measure(const DualBatch& batch) const override;
    void select(const DualBatch& batch) const override;
    void optimise(const DualBatch& batch) const override;
    void list_coefficients(const DualBatch& batch, int piece, int pieces) const override;

private:
    const Card& card_;
    const KernelOps& kernels_;
};

}  // namespace mercer::cuda
