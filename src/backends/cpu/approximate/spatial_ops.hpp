#pragma once

#include "ops/approximate/spatial_ops.hpp"

namespace mercer::cpu {

class CpuSpatialOps final : public SpatialOps {
public:
    explicit CpuSpatialOps(int threads) : threads_(threads) {}

    SortingCost cost() const override { return {.per_call = 4e6 * threads_, .per_point = 1.2e4}; }

    void sort(const HilbertCurve& curve, MatrixView points, Index* order,
              const std::function<void()>& poll) const override;
    void permute(MatrixView from, const Index* order, MutableMatrixView to) const override;
    void add_unpermuted(MatrixView from, const Index* order, MutableMatrixView to) const override;
    void magnitudes(MatrixView from, MutableMatrixView to) const override;
    std::vector<Extent> extents(MatrixView values, Index run) const override;

private:
    int threads_;
};

}  // namespace mercer::cpu
