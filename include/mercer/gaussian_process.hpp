#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mercer/kernel_regression.hpp"
#include "mercer/parameters.hpp"

namespace mercer {

struct Bounds {
    double lower = 0;
    double upper = 0;
};

struct GaussianProcessOptions {
    Kernel kernel = Kernel::gaussian();
    /// The variance of what is known of the noise: one value for all the rows, or one for each.
    std::vector<double> alpha = {1e-10};
    /// Fits each target scaled to mean 0 and deviation 1, to which `alpha` and `noise` then refer.
    bool normalize_y = false;

    /// Learns each term's factor, and every scale and period of its Gaussian, Matérn and periodic kernels.
    bool learn_kernel = true;
    std::vector<std::string> fixed = {};  ///< Those not to learn, of "factor", "scale", "period", "alpha" and "gamma".
    bool learn_noise = false;
    /// A variance beside `alpha`, which new rows have too. Unset, it is 0, or if learnt starts at a tenth of the
    /// targets' mean square.
    std::optional<double> noise = {};
    Index restarts = 0;  ///< More searches, from random parameters.
    std::uint64_t seed = 0;

    LinearSolver solver = LinearSolver::automatic;
    double tol = 1e-4;  ///< On the relative residual of the weights. CG gives variances to ten times this.
    /// Confines what is learnt, by the names that `fixed` takes. The rest stay from 1e-5 to 1e5, or within that factor
    /// of a start outside those.
    std::map<std::string, Bounds> bounds = {};
};

struct LogLikelihood {
    double value = 0;
    double standard_error = 0;  ///< 0 by Cholesky. CG estimates the determinant from random probes.
};

/// All that a process holds, as host arrays.
struct GaussianProcessParts {
    KernelExpansion expansion;  ///< The mean of the scaled targets, with the learnt kernel and the training rows.
    Matrix targets;             ///< Float64: (y - offsets) / scales.
    std::vector<double> offsets;
    std::vector<double> scales;
    std::vector<double> alpha;
    double noise = 0;
    LinearSolver solver = LinearSolver::automatic;  ///< As asked for. Deviations obey it too.
    double tol = 1e-4;
    SolveSummary summary;
    std::optional<LogLikelihood> likelihood;  ///< If the fit came by it.
    bool learning_converged = true;
};

/// Immutable, cheap to copy and safe to share between threads. The first call for deviations prepares a factor or a
/// preconditioner, which the model then keeps on that device.
class GaussianProcessModel : public Parameterized {
public:
    /// Throws `InvalidArgument` unless the parts fit together and are finite.
    explicit GaussianProcessModel(GaussianProcessParts parts);
    const GaussianProcessParts& parts() const;

    class Impl;
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<const Impl> impl_;
};

/// Each column of `y` is a target. They share the kernel and the noise.
GaussianProcessModel fit(const Context& context, MatrixView x, MatrixView y, const GaussianProcessOptions& options);

/// The posterior mean, with a column for each target.
Matrix predict(const Context& context, const GaussianProcessModel& model, MatrixView x);

/// The posterior standard deviation, in the same shape. It may include `noise`, but never `alpha`.
/// `tol` allows each this relative error, which is checked at some of the rows. For many rows that is far faster.
Matrix predict_deviation(const Context& context, const GaussianProcessModel& model, MatrixView x,
                         bool include_noise = true, std::optional<double> tol = {});

/// The posterior covariance of m rows: entry (i, j × targets + t) is that of rows i and j for target t.
Matrix predict_covariance(const Context& context, const GaussianProcessModel& model, MatrixView x,
                          bool include_noise = true);

/// Draws from the posterior: entry (i, t × count + s) is draw s of target t at row i.
Matrix sample(const Context& context, const GaussianProcessModel& model, MatrixView x, Index count, std::uint64_t seed,
              bool include_noise = true);

/// Of the scaled targets, summed over them.
LogLikelihood log_marginal_likelihood(const Context& context, const GaussianProcessModel& model);

/// The derivatives of the mean by the d features of each row: entry (i, t × d + k) is target t's by feature k.
Matrix predict_gradient(const Context& context, const GaussianProcessModel& model, MatrixView x);

/// Those of `predict_deviation`, in the same shape. Where a deviation is 0 they count as 0.
Matrix predict_deviation_gradient(const Context& context, const GaussianProcessModel& model, MatrixView x,
                                  bool include_noise = true);

/// The process with more rows, under the same kernel and noise. It extends the Cholesky factor that `model` keeps, at
/// n² operations a row. `alpha` is that of the new rows, and may be empty if one value served all the old ones.
GaussianProcessModel update(const Context& context, const GaussianProcessModel& model, MatrixView x, MatrixView y,
                            const std::vector<double>& alpha = {});

}  // namespace mercer
