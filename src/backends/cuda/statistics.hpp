#pragma once

#include <vector>

#include "backends/cuda/card.hpp"
#include "ops/kernel_ops.hpp"

namespace mercer::cuda {

/// As in `KernelOps`.
std::vector<double> column_means(const Card& card, MatrixView points);
Spread spread(const Card& card, MatrixView points, const double* centre);

}  // namespace mercer::cuda
