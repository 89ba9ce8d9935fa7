#pragma once

#include <memory>
#include <vector>

#include "backends/cuda/device/gpu.hpp"
#include "ops/svm/recomputed_values.hpp"

namespace mercer::cuda {

/// Keeps a lone problem's row of kernel values once its variable has moved, which few ever do. Rows that find no room
/// are computed each time.
class CachedRows final : public RecomputedValues {
public:
    CachedRows(const Gpu& gpu, const KernelSource& source, const DualLayout& layout, Index budget);

    bool are_worth_recomputing() const override { return room_ == 0; }

private:
    void add_sums(const DualBatch& batch, RowChoice rows, const double* weights) override;
    /// Computes those that are missing, as far as there is room.
    void keep(std::span<const Index> rows);

    const Gpu& gpu_;
    DType dtype_;
    Index stride_;
    Index room_;                     ///< In rows.
    std::vector<const void*> kept_;  ///< For each training row, its values or null.
    std::vector<Matrix> slabs_;
    Index used_ = 0;  ///< Of the last slab's rows.
};

}  // namespace mercer::cuda
