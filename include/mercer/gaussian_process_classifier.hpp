#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "mercer/gaussian_process.hpp"
#include "mercer/label.hpp"

// Classification by latent Gaussian processes f, with P(positive | f) = 1 / (1 + e^-f) and Laplace's approximation to
// the posterior. A matrix that is returned is float32 if `x` and the model both are, and lives where `x` does.

namespace mercer {

/// How three or more classes are split into problems of two. Each problem learns its own kernel.
enum class MultiClass : std::uint8_t { one_vs_rest, one_vs_one };

struct GaussianProcessClassifierOptions {
    Kernel kernel = Kernel::gaussian();
    // These five are as in `GaussianProcessOptions`.
    bool learn_kernel = true;
    std::vector<std::string> fixed = {};
    std::map<std::string, Bounds> bounds = {};
    Index restarts = 0;
    std::uint64_t seed = 0;

    MultiClass multi_class = MultiClass::one_vs_rest;
    LinearSolver solver = LinearSolver::automatic;
    /// On the largest change of a latent value in the last Newton step, and on the relative residual of the weights.
    /// CG gives variances to ten times this.
    double tol = 1e-4;
    Index max_iter = 100;  ///< Newton steps, for each mode.
};

/// The posterior of one problem of two classes. Its arrays follow the training rows of those classes.
struct LatentProcess {
    Kernel kernel = Kernel::gaussian();
    double noise = 0;             ///< The variance of a white term beside the kernel.
    std::vector<double> mode;     ///< The most probable f.
    std::vector<double> weights;  ///< Of the kernels in the latent mean.
    SolveSummary summary;         ///< Its iterations are Newton steps.
    bool learning_converged = true;
};

struct GaussianProcessClassifierParts {
    Matrix points;
    std::vector<Label> classes;        ///< Ascending.
    std::vector<Index> class_indices;  ///< Of each point.
    MultiClass multi_class = MultiClass::one_vs_rest;
    /// One for two classes. Otherwise one for each class, or for each of the pairs (0, 1), (0, 2), ..., (1, 2), ....
    /// The second class of a pair is the positive one.
    std::vector<LatentProcess> processes;
    LinearSolver solver = LinearSolver::automatic;  ///< As asked for. Variances obey it too.
    double tol = 1e-4;
};

/// Immutable, cheap to copy and safe to share between threads.
class GaussianProcessClassifierModel : public Parameterized {
public:
    /// Throws `InvalidArgument` unless the parts fit together and are finite.
    explicit GaussianProcessClassifierModel(GaussianProcessClassifierParts parts);
    const GaussianProcessClassifierParts& parts() const;

    class Impl;
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<const Impl> impl_;
};

/// The options must be named by their type: bare braces are those of a kernel SVM.
template <std::same_as<GaussianProcessClassifierOptions> Options>
GaussianProcessClassifierModel fit(const Context& context, MatrixView x, std::span<const Label> labels,
                                   const Options& options);

/// The most probable class, or under one-vs-one that with the most votes.
std::vector<Label> predict(const Context& context, const GaussianProcessClassifierModel& model, MatrixView x);

/// A column for each class. One-vs-one among three or more classes gives none, and throws `ParameterError`.
Matrix predict_proba(const Context& context, const GaussianProcessClassifierModel& model, MatrixView x);

/// Of f under the posterior, with a column for each process.
Matrix latent_mean(const Context& context, const GaussianProcessClassifierModel& model, MatrixView x);
Matrix latent_variance(const Context& context, const GaussianProcessClassifierModel& model, MatrixView x);

/// Laplace's approximation to it, as the mean over the processes.
LogLikelihood log_marginal_likelihood(const Context& context, const GaussianProcessClassifierModel& model);

}  // namespace mercer
