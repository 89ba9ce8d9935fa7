#pragma once

#include <optional>

#include "mercer/context.hpp"
#include "mercer/kernel.hpp"
#include "mercer/matrix.hpp"

// Points are rows. A result is float32 if every input is, and float64 otherwise. It lives on the GPU
// if any input does, and is complete when the call returns. NaN or infinity in an input is an error.

namespace mercer {

struct KernelSumOptions {
    Kernel kernel = Kernel::gaussian();
};

/// result(j, r) = Σ_i weights(i, r) k(sources_i, targets_j). No weights stand for one column of ones.
Matrix kernel_sum(const Context& context, MatrixView targets, MatrixView sources,
                  std::optional<MatrixView> weights = std::nullopt, const KernelSumOptions& options = {});

/// result(i, j) = k(a_i, b_j).
Matrix kernel_matrix(const Context& context, MatrixView a, MatrixView b, const Kernel& kernel = Kernel::gaussian());

/// result(i, j) = k(a_i, a_j).
Matrix kernel_matrix(const Context& context, MatrixView a, const Kernel& kernel = Kernel::gaussian());

}  // namespace mercer
