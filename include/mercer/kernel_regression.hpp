#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/kernel.hpp"
#include "mercer/matrix.hpp"
#include "mercer/parameters.hpp"

// Kernel systems, and regressors that are a weighted sum of kernels. Points are rows, and each column of `y` is a
// target. A result is float32 if every input is, and lives on the GPU if an input does.

namespace mercer {

enum class LinearSolver : std::uint8_t {
    automatic,  ///< Cholesky where it is faster, or where the diagonal is too small for CG, provided that it fits.
    cholesky,   ///< Stores the matrix, in 8 n² bytes.
    cg,         ///< Preconditioned conjugate gradients, which store none of it.
};

/// How (K + diagonal) x = b was solved.
struct SolveSummary {
    LinearSolver solver = LinearSolver::cholesky;
    Index iterations = 0;
    double residual = 0;    ///< |b - (K + diagonal) x| / |b| of the worst column, computed afresh in float64.
    bool converged = true;  ///< Whether that is within the tolerance.
    std::string device;     ///< Such as "cuda:0".
};

struct KernelSolveOptions {
    Kernel kernel = Kernel::gaussian();
    double ridge = 0;
    double tol = 1e-4;
    LinearSolver solver = LinearSolver::automatic;
};

struct KernelSolution {
    Matrix x;
    SolveSummary summary;
};

/// Solves (K + ridge I) x = rhs, for K(i, j) = k(points_i, points_j) and a positive definite kernel.
KernelSolution kernel_solve(const Context& context, MatrixView points, MatrixView rhs,
                            const KernelSolveOptions& options);

/// f(x) = Σ_i weights(i, :) k(points_i, x), as host arrays.
struct KernelExpansion {
    Kernel kernel = Kernel::gaussian();
    Matrix points;
    Matrix weights;  ///< Float64, with a column for each target.
    /// Whether it is constant between the training rows though the targets are not, as happens if the kernel's scale
    /// does not suit the features.
    bool collapsed = false;
};

struct KernelRidgeOptions {
    Kernel kernel = Kernel::linear();
    std::vector<double> alpha = {1};  ///< One for all the targets, or one for each.
    double tol = 1e-4;
    LinearSolver solver = LinearSolver::automatic;
    /// Confines f to the span of the kernels at this many random training rows (Nyström's method), so that time is
    /// linear in the rows. `tol` then bounds the relative error of the fitted values, roughly.
    std::optional<Index> center_count = {};
    std::optional<MatrixView> centers = {};  ///< The same for given centres, in place of `center_count`.
    std::uint64_t seed = 0;
};

struct KernelRidgeParts {
    KernelExpansion expansion;
    SolveSummary summary;
};

/// Minimises Σ_i sample_weight_i (f(x_i) - y_i)² + alpha |f|². Immutable, cheap to copy and safe to share.
class KernelRidgeModel : public Parameterized {
public:
    /// Throws `InvalidArgument` unless the parts fit together and are finite.
    explicit KernelRidgeModel(KernelRidgeParts parts);
    const KernelRidgeParts& parts() const;

    struct Impl;
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<const Impl> impl_;
};

KernelRidgeModel fit(const Context& context, MatrixView x, MatrixView y, const KernelRidgeOptions& options,
                     std::span<const double> sample_weight = {});
Matrix predict(const Context& context, const KernelRidgeModel& model, MatrixView x);

struct RbfOptions {
    Index centers = 100;                 ///< They start at random training rows, so there are no more than those.
    Kernel kernel = Kernel::gaussian();  ///< One Gaussian, with one scale or one per feature.
    double alpha = 1e-3;
    /// The fit ends once three steps in a row each lower the loss by less than this fraction of it.
    double tol = 1e-3;
    Index max_iterations = 200;  ///< With 0, the centres stay where they start.
    std::uint64_t seed = 0;
};

struct RbfParts {
    KernelExpansion expansion;  ///< Its points are the centres.
    Index iterations = 0;
    double gain = 0;  ///< The fraction of the loss that the last step removed.
    bool converged = true;
    std::string device;
};

/// A radial basis network, whose weights and centres minimise Σ_i (f(x_i) - y_i)² + alpha |weights|² for one target.
/// Immutable, cheap to copy and safe to share.
class RbfModel : public Parameterized {
public:
    /// Throws `InvalidArgument` unless the parts fit together and are finite.
    explicit RbfModel(RbfParts parts);
    const RbfParts& parts() const;

    struct Impl;
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<const Impl> impl_;
};

RbfModel fit(const Context& context, MatrixView x, MatrixView y, const RbfOptions& options);
Matrix predict(const Context& context, const RbfModel& model, MatrixView x);

}  // namespace mercer
