#pragma once

#include <vector>

#include "core/numeric.hpp"

namespace mercer {

/// What densities and their bandwidths need beside kernel sums. Views and pointers are on the device.
class DensityOps {
public:
    virtual ~DensityOps() = default;

    /// logs[j] = offset + log sums(j, 0). Where the sum is under `least` it is `offset` alone, and those rows are
    /// returned, in ascending order.
    virtual std::vector<Index> take_logarithms(MatrixView sums, double least, double offset, double* logs) const = 0;

    /// Σ hermite_function(((values[i] - values[j]) / scale)²) of order 4 or 6, over j in `rows` and j < i < count.
    virtual double hermite_sum(const double* values, Index count, Range rows, double scale, int order) const = 0;
};

}  // namespace mercer
