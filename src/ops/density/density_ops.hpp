#pragma once

#include <span>
#include <vector>

#include "core/numeric.hpp"
#include "math/kernel_profile.hpp"

namespace mercer {

/// What densities and their bandwidths need beside kernel sums. Views and pointers are on the device, and spans and
/// vectors on the host.
class DensityOps {
public:
    virtual ~DensityOps() = default;

    /// logs[j] = offset + log sums(j, 0). Where the sum is under `least` it is `offset` alone, and those rows are
    /// returned, in ascending order.
    virtual std::vector<Index> take_logarithms(MatrixView sums, double least, double offset, double* logs) const = 0;

    /// logs[r] = log Σ_{i ≠ j} weights[i] k(points_i, points_j) for j = rows[r], without underflow, for a decaying
    /// curve of the squared metric. The points are float64. This is slower than a kernel sum, so it suits a few rows.
    virtual void leave_one_out(const Profile& profile, MatrixView points, const double* weights,
                               std::span<const Index> rows, double* logs) const = 0;

    /// Σ hermite_function(((values[i] - values[j]) / scale)²) of order 4 or 6, over j in `rows` and j < i < count.
    virtual double hermite_sum(const double* values, Index count, Range rows, double scale, int order) const = 0;
};

}  // namespace mercer
