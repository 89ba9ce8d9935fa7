#pragma once

#include <array>
#include <span>

#include "ops/smo_ops.hpp"

namespace mercer {

/// Kernel values for a batch of one problem, computed whenever they are needed, in memory linear in its rows.
/// The gradient moves by one fused kernel sum over the rows whose coefficients changed.
class RecomputedValues final : public KernelValues {
public:
    RecomputedValues(const Backend& backend, const KernelSource& source, const DualLayout& layout);

    static double bytes_needed(const Backend& backend, const BatchShape& shape);

    void fill_blocks(const DualBatch& batch, std::span<const Round> rounds) override;
    void update_gradient(const DualBatch& batch, std::span<const Round> rounds) override;

private:
    DualStatus status(const DualBatch& batch) const;

    const Backend& backend_;
    KernelSource source_;
    DualLayout layout_;
    std::array<PackedPoints, 2> sides_;
};

}  // namespace mercer
