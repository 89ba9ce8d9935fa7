#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/kernel.hpp"
#include "mercer/matrix.hpp"

// Points are rows, and no weights stand for one column of ones. A result is float32 if every input is, and float64
// otherwise. It lives on the GPU if any input does, and is complete when the call returns. NaN or infinity in an
// input is an error.

namespace mercer {

struct KernelSumOptions {
    Kernel kernel = Kernel::gaussian();
    /// 0 sums every pair. Otherwise each column may be off by tol × max_j Σ_i |w_i| k(sources_i, targets_j)
    /// beyond rounding, and far fewer pairs are visited where that is faster.
    double tol = 0;
};

/// result(j, r) = Σ_i weights(i, r) k(sources_i, targets_j).
Matrix kernel_sum(const Context& context, MatrixView targets, MatrixView sources,
                  std::optional<MatrixView> weights = std::nullopt, const KernelSumOptions& options = {});

/// result(j, r d + k) = the derivative of that sum by coordinate k of target j, for points of d features.
/// The tophat and absdiff kernels have none. Where a Matérn kernel has a cusp, at a source, it counts as 0.
Matrix kernel_sum_gradient(const Context& context, MatrixView targets, MatrixView sources,
                           std::optional<MatrixView> weights = std::nullopt, const Kernel& kernel = Kernel::gaussian());

/// The natural logarithm of that sum, even where the sum itself would underflow; -∞ where it is truly 0.
/// Weights must not be negative, and so the linear, polynomial and sigmoid kernels are refused too.
Matrix kernel_logsumexp(const Context& context, MatrixView targets, MatrixView sources,
                        std::optional<MatrixView> weights = std::nullopt, const Kernel& kernel = Kernel::gaussian());

/// Weights given as their natural logarithms, which may lie far outside the range of exp. -∞ stands for a weight of 0.
struct LogWeights {
    explicit LogWeights(MatrixView logarithms) : values(logarithms) {}
    MatrixView values;
};

/// result(j, r) = log Σ_i exp(log_weights(i, r) + log k(sources_i, targets_j)).
Matrix kernel_logsumexp(const Context& context, MatrixView targets, MatrixView sources, LogWeights log_weights,
                        const Kernel& kernel = Kernel::gaussian());

/// Separate problems of one size. The rows of each follow those of the one before: in the targets and the sources, and
/// so in the weights and the result.
struct Batch {
    Index problems = 1;
    MatrixView targets = {};
    MatrixView sources = {};
};

// The same for each problem of a batch. Small problems run all at once.
Matrix kernel_sum(const Context& context, const Batch& batch, std::optional<MatrixView> weights = std::nullopt,
                  const Kernel& kernel = Kernel::gaussian());
Matrix kernel_sum_gradient(const Context& context, const Batch& batch, std::optional<MatrixView> weights = std::nullopt,
                           const Kernel& kernel = Kernel::gaussian());
Matrix kernel_logsumexp(const Context& context, const Batch& batch, std::optional<MatrixView> weights = std::nullopt,
                        const Kernel& kernel = Kernel::gaussian());
Matrix kernel_logsumexp(const Context& context, const Batch& batch, LogWeights log_weights,
                        const Kernel& kernel = Kernel::gaussian());

/// Where a sum, its gradient or its logarithm runs for these inputs, such as "cuda:0".
std::vector<std::string> kernel_sum_devices(const Context& context, MatrixView targets, MatrixView sources,
                                            std::optional<MatrixView> weights, const Kernel& kernel);

/// result(i, j) = k(a_i, b_j).
Matrix kernel_matrix(const Context& context, MatrixView a, MatrixView b, const Kernel& kernel = Kernel::gaussian());

/// result(i, j) = k(a_i, a_j).
Matrix kernel_matrix(const Context& context, MatrixView a, const Kernel& kernel = Kernel::gaussian());

/// The matrix K(j, i) = k(targets_j, sources_i), never stored, for many products. It keeps a copy of the points,
/// and prepares them on a device the first time it runs there. Cheap to copy and safe to share between threads.
class KernelOperator {
public:
    KernelOperator(const Context& context, MatrixView targets, MatrixView sources,
                   const Kernel& kernel = Kernel::gaussian());
    /// The targets are the sources.
    KernelOperator(const Context& context, MatrixView points, const Kernel& kernel = Kernel::gaussian());

    Index rows() const;
    Index cols() const;

    /// K × `weights`, as `kernel_sum` gives it.
    Matrix apply(const Context& context, MatrixView weights) const;
    /// Kᵀ × `weights`.
    Matrix apply_transposed(const Context& context, MatrixView weights) const;

private:
    class Impl;
    std::shared_ptr<const Impl> impl_;
};

}  // namespace mercer
