#pragma once

#include <vector>

#include "ops/device/vectors.hpp"

namespace mercer {

struct Eigenpairs {
    std::vector<double> values;  ///< Descending.
    Matrix vectors;              ///< Orthonormal float64 columns, on the device.
};

/// The `count` largest of a symmetric matrix on the device. It reads the upper triangle, and overwrites the matrix.
Eigenpairs largest_eigenpairs(const Vectors& vectors, Matrix matrix, Index count);

}  // namespace mercer
