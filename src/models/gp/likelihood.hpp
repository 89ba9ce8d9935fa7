#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "models/gp/free_parameters.hpp"
#include "models/regression/solver_choice.hpp"

namespace mercer {

/// Training rows on one device, with their scaled float64 targets and their known noise.
struct Observations {
    std::shared_ptr<const Backend> backend;
    std::shared_ptr<const Communicator> ranks;
    Matrix x;
    Matrix y;
    std::vector<double> alpha;  ///< One for all the rows, or one for each.

    std::shared_ptr<const KernelSystem> system(const Covariance& covariance) const;
    Observations subset(std::span<const Index> rows) const;
};

struct LikelihoodRequest {
    LinearSolver solver = LinearSolver::automatic;
    /// The parameters to differentiate by the logarithms of.
    std::span<const FreeParameter> parameters = {};
    /// Whether an estimate should go on to a standard error of 3e-4 per row and target.
    bool precise = true;

    /// Of the log-determinant of this many rows.
    double wanted_error(Index rows) const { return precise ? 2 * 3e-4 * static_cast<double>(rows) : infinity; }
};

struct Likelihood {
    LogLikelihood log;
    std::vector<double> gradient;
};

inline constexpr std::string_view more_noise = "raise alpha or learn the noise";

/// Throws `IllConditioned` if the covariance matrix cannot be inverted.
Likelihood likelihood_of(const Observations& data, const Covariance& covariance, const LikelihoodRequest& request,
                         const ProgressCallback& progress);

/// Sets `strip` to W(rows, rows.first onwards), for a symmetric W.
using StripSource = std::function<void(Range rows, MutableMatrixView strip)>;

/// Σ_ij W_ij ∂A_ij/∂θ / 2 for the logarithm θ of each parameter, where `noise` is the covariance's part of A's
/// diagonal.
std::vector<double> weighted_derivatives(const KernelSystem& system, double noise,
                                         std::span<const FreeParameter> parameters, const StripSource& fill_strip,
                                         const ProgressCallback& progress);

/// The log-density of n × R targets y whose columns have covariance A, from Σ y·A⁻¹y.
double gaussian_log_density(double quadratic_form, double log_determinant, Index rows, Index targets);

}  // namespace mercer
