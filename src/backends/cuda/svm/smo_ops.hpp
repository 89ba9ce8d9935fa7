#pragma once

#include "backends/cuda/device/gpu.hpp"
#include "ops/svm/smo_ops.hpp"

namespace mercer::cuda {

inline constexpr int largest_working_set = DualBatch::smo_capacity;

/// The working-set method with a thread block per problem, or with the whole GPU for a wide set.
class CudaSmoOps final : public SmoOps {
public:
    explicit CudaSmoOps(const Gpu& gpu) : gpu_(gpu) {}

    int preferred_capacity(Index problems, bool stored) const override;
    Index problems_per_wave(const BatchShape& shape) const override;
    bool storing_pays(const BatchShape& shape) const override;
    double bytes_to_store(const BatchShape& shape) const override;
    std::unique_ptr<KernelValues> store_values(const KernelSource& source, std::span<const DualLayout> layouts,
                                               int capacity, Index budget) const override;

    void measure(const DualBatch& batch) const override;
    void select(const DualBatch& batch) const override;
    void optimise(const DualBatch& batch) const override;
    void list_coefficients(const DualBatch& batch, int piece, int pieces) const override;
    void add_up(const DualBatch& batch, DualSums* sums) const override;

private:
    const Gpu& gpu_;
};

}  // namespace mercer::cuda
