#pragma once

#include "backends/cuda/card.hpp"
#include "ops/grid_ops.hpp"

namespace mercer::cuda {

/// Nodes are 64-bit multiples of `resolution`, so atomic additions give the same bits in any order.
class CudaGridOps final : public GridOps {
public:
    explicit CudaGridOps(const Card& card) : card_(card) {}

    GridCost cost() const override { return {.per_point = 5e3, .per_window_node = 50, .per_grid_node = 400}; }

    void spread(const GaussianGrid& grid, MatrixView points, MatrixView weights, double mass,
                void* nodes) const override;
    void collect(const GaussianGrid& grid, const void* nodes, MatrixView points, double factor,
                 MutableMatrixView sums) const override;

private:
    const Card& card_;
};

}  // namespace mercer::cuda
