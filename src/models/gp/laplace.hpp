#pragma once

#include <span>
#include <vector>

#include "models/gp/likelihood.hpp"

// Laplace's approximation for targets y of 0 and 1, with P(y = 1 | f) = π(f) = 1 / (1 + e^-f) and a prior f ~ N(0, K):
// a normal distribution at the posterior's mode, with the precision K⁻¹ + W for W = diag(π (1 - π)). That is the
// posterior of a regression with the noise W⁻¹, so every solve here is one with A = K + W⁻¹.
// K includes the covariance's noise.

namespace mercer {

/// The diagonal of W⁻¹ at these latent values.
std::vector<double> equivalent_noise(std::span<const double> latent);

struct NewtonOptions {
    LinearSolver solver = LinearSolver::automatic;
    double tol = 1e-4;
    Index max_iter = 100;
};

struct Mode {
    std::vector<double> latent;   ///< f = K a.
    std::vector<double> weights;  ///< a, which at the mode is y - π(f).
    double log_posterior = 0;     ///< log P(y | f) - a·f / 2.
    SolveSummary summary = {};
};

/// By Newton's method. `guess` is empty, or the latent values of the mode under a similar covariance.
/// Throws `IllConditioned` if a step cannot be solved for.
Mode find_mode(const Observations& data, const Covariance& covariance, const NewtonOptions& options,
               std::span<const double> guess, const ProgressCallback& progress);

/// The approximate log P(y), for the mode under this covariance. The gradient includes the movement of the mode.
Likelihood laplace_likelihood(const Observations& data, const Covariance& covariance, const Mode& mode,
                              const LikelihoodRequest& request, const ProgressCallback& progress);

/// The mean of π(f) for a normal f, to about 1e-14.
double mean_probability(double mean, double variance);

}  // namespace mercer
