#pragma once

#include <span>
#include <vector>

#include "ops/pairs/pair_operator.hpp"

namespace mercer {

/// log Σ_{i ≠ j} weights[i] k(points_i, points_j) for each j of `rows`, which are distinct. The point's own term is
/// never added and subtracted, so nothing cancels, and nothing underflows. The points are on the host.
std::vector<double> left_out_log_sums(const Backend& backend, const Kernel& kernel, MatrixView points,
                                      std::span<const double> weights, std::span<const Index> rows,
                                      const ProgressCallback& progress);

}  // namespace mercer
