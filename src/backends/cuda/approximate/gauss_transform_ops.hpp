#pragma once

#include "backends/cuda/device/gpu.hpp"
#include "ops/approximate/gauss_transform_ops.hpp"

namespace mercer::cuda {

/// Nodes are 64-bit multiples of `resolution`, so atomic additions give the same bits in any order.
class CudaGaussTransformOps final : public GaussTransformOps {
public:
    explicit CudaGaussTransformOps(const Gpu& gpu) : gpu_(gpu) {}

    GridCost cost() const override { return {.per_point = 5e3, .per_window_node = 50, .per_grid_node = 400}; }

    void spread(const GaussianGrid& grid, MatrixView points, MatrixView weights, double mass,
                void* nodes) const override;
    void collect(const GaussianGrid& grid, const void* nodes, MatrixView points, double factor,
                 MutableMatrixView sums) const override;

private:
    const Gpu& gpu_;
};

}  // namespace mercer::cuda
