#pragma once

#include <span>
#include <string_view>

#include "mercer/kernel.hpp"
#include "ops/kernel_ops.hpp"

namespace mercer {

/// Names an array, and the rows that a piece of it holds, in error messages.
struct Origin {
    std::string_view name;
    Index first_row = 0;
    std::span<const Index> rows = {};  ///< If the piece was gathered: where each of its rows came from.
};

/// Measures points on the device, and throws `InvalidArgument` if one holds NaN or infinity.
Spread checked_spread(const Backend& backend, MatrixView points, const double* centre, const Origin& origin);

/// Points on a device, with what must be known of them to choose how a kernel is evaluated.
class PointSet {
public:
    PointSet(const Backend& backend, const Kernel& kernel, Matrix points, const Origin& origin);

    MatrixView points() const { return points_; }

    /// The plan for pairs within this set. A plan is valid while the set lives.
    KernelPlan plan(const Backend& backend) const { return plan_for(backend, spread_); }
    /// The plan for pairs of this set and `others`, which are on the device. Plans with the same method are equal.
    KernelPlan plan(const Backend& backend, MatrixView others, const Origin& origin) const;

    /// An upper bound on |k(x, y)| within this set.
    double largest_value() const;

private:
    KernelPlan plan_for(const Backend& backend, const Spread& spread) const;
    KernelPlan gaussian_plan(const KernelOps& ops, const Spread& spread) const;
    KernelPlan dot_product_plan(const KernelOps& ops, const Spread& spread) const;

    Kernel kernel_;
    Matrix points_;
    DeviceArray<double> centre_;  ///< The mean, for a stationary kernel.
    Spread spread_;
};

}  // namespace mercer
