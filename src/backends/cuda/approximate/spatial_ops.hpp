#pragma once

#include "backends/cuda/device/gpu.hpp"
#include "ops/approximate/spatial_ops.hpp"

namespace mercer::cuda {

class CudaSpatialOps final : public SpatialOps {
public:
    explicit CudaSpatialOps(const Gpu& gpu) : gpu_(gpu) {}

    SortingCost cost() const override { return {.per_call = 3e8 * gpu_.multiprocessors, .per_point = 5e4}; }

    void sort(const HilbertCurve& curve, MatrixView points, Index* order,
              const std::function<void()>& poll) const override;
    void permute(MatrixView from, const Index* order, MutableMatrixView to) const override;
    void add_unpermuted(MatrixView from, const Index* order, MutableMatrixView to) const override;
    void magnitudes(MatrixView from, MutableMatrixView to) const override;
    std::vector<Extent> extents(MatrixView values, Index run) const override;

private:
    const Gpu& gpu_;
};

}  // namespace mercer::cuda
