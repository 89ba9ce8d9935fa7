#pragma once

#include <vector>

#include "backends/cuda/device/gpu.hpp"
#include "ops/pairs/kernel_ops.hpp"

namespace mercer::cuda {

/// As in `KernelOps`.
std::vector<double> column_means(const Gpu& gpu, MatrixView points);
Spread spread(const Gpu& gpu, MatrixView points, const double* centre);

}  // namespace mercer::cuda
