#pragma once

#include <string>
#include <vector>

#include "mercer/kernel_sum.hpp"

namespace mercer {

/// Where a sum, its gradient or its logarithm runs for these inputs, such as "cuda:0".
std::vector<std::string> kernel_sum_devices(const Context& context, MatrixView targets, MatrixView sources,
                                            std::optional<MatrixView> weights, const Kernel& kernel);

}  // namespace mercer
