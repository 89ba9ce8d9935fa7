#pragma once

#include <memory>

#include "backends/cuda/device/gpu.hpp"
#include "ops/svm/smo_ops.hpp"

namespace mercer::cuda {

/// The kernel matrix of all the rows that a batch covers, computed once and kept on the GPU.
class GramValues final : public KernelValues {
public:
    GramValues(const Gpu& gpu, const KernelSource& source, std::span<const DualLayout> layouts);

    /// Rows start on a cache line.
    static constexpr Index stride_for(Index rows) { return round_up(rows, 32); }

    int rounds_at_once() const override { return 4; }
    void fill_blocks(const DualBatch& batch) override;
    void update_gradient(const DualBatch& batch) override;

private:
    const Gpu& gpu_;
    Index stride_ = 0;
    std::shared_ptr<void> values_;
    std::shared_ptr<Index> shifts_;  ///< Per segment: from a training row to its place in the matrix.
};

}  // namespace mercer::cuda
