#pragma once

#include "math/gaussian_grid.hpp"

namespace mercer {

/// In the time of a multiply-add of the exact sum.
struct GaussTransformCost {
    double per_point = 0;
    double per_window_node = 0;
    double per_grid_node = 0;
};

/// Moves one column of values between points and a grid. Views are on the device, and points in spatial order are
/// much the fastest. `nodes` holds `GaussianGrid::places()` numbers in the back end's own format, where zero bytes
/// stand for 0. A point reaches the nodes of its windows, and may reach more.
class GaussTransformOps {
public:
    virtual ~GaussTransformOps() = default;

    static constexpr Index bytes_per_node = 8;
    /// Spreading a point may round a node to a multiple of this.
    static constexpr double resolution = 0x1p-61;

    virtual GaussTransformCost cost() const = 0;

    /// nodes(z) += Σ_i weights(i, 0) / mass × bump(points_i - z). `mass` is the Σ |weight| of all that a grid gets.
    virtual void spread(const GaussianGrid& grid, MatrixView points, MatrixView weights, double mass,
                        void* nodes) const = 0;
    /// sums(j, 0) += factor × Σ_z nodes(z) bump(z - points_j), for float64 sums.
    virtual void collect(const GaussianGrid& grid, const void* nodes, MatrixView points, double factor,
                         MutableMatrixView sums) const = 0;
};

}  // namespace mercer
