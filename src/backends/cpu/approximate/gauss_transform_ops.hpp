#pragma once

#include "ops/approximate/gauss_transform_ops.hpp"

namespace mercer::cpu {

/// Nodes are float64. Each belongs to one thread, which adds the points to it in order.
class CpuGaussTransformOps final : public GaussTransformOps {
public:
    explicit CpuGaussTransformOps(int threads) : threads_(threads) {}

    GridCost cost() const override { return {.per_point = 4e3, .per_window_node = 10, .per_grid_node = 60}; }

    void spread(const GaussianGrid& grid, MatrixView points, MatrixView weights, double mass,
                void* nodes) const override;
    void collect(const GaussianGrid& grid, const void* nodes, MatrixView points, double factor,
                 MutableMatrixView sums) const override;

private:
    int threads_;
};

}  // namespace mercer::cpu
