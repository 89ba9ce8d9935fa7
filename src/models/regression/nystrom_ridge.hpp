#pragma once

#include "mercer/kernel_regression.hpp"

namespace mercer {

/// Kernel ridge regression with `center_count` or `centers`. Each rank passes its own rows, which stay with it.
KernelRidgeModel fit_on_centres(const Context& context, MatrixView x, MatrixView y, const KernelRidgeOptions& options,
                                std::span<const double> sample_weight);

}  // namespace mercer
