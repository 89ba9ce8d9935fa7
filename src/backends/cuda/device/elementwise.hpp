#pragma once

#include "ops/pairs/kernel_ops.hpp"

// As in `Backend` and `KernelOps`, for views on the current GPU.

namespace mercer::cuda {

/// `rows` is a device array, or null for all rows in order.
void gather_on_gpu(MatrixView from, const Index* rows, MutableMatrixView to);
void fill(MutableMatrixView to, double value);
void add_scaled(MatrixView from, double factor, MutableMatrixView to);

void map_features(const Feature* features, MatrixView points, MutableMatrixView mapped);
void add_pulled_back(const Feature* features, MatrixView points, MatrixView slopes, MutableMatrixView out);

}  // namespace mercer::cuda
