#pragma once

#include "mercer/kernel_regression.hpp"

// The public `fit`, for options that have been checked.

namespace mercer {

struct KernelRidgeFit {
    KernelRidgeModel model;
    bool by_least_squares = false;  ///< Whether the matrix proved singular or indefinite.
};

KernelRidgeFit train(const Context& context, MatrixView x, MatrixView y, const KernelRidgeOptions& options,
                     std::span<const double> sample_weight);
RbfModel train(const Context& context, MatrixView x, MatrixView y, const RbfOptions& options);

}  // namespace mercer
