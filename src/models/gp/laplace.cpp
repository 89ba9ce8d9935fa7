#include "models/gp/laplace.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/numeric.hpp"

// Element-wise work is on the host, where its n operations are nothing beside a product's n².

namespace mercer {
namespace {

using Values = std::vector<double>;

constexpr std::string_view other_kernel = "choose a positive definite kernel, or lower its factor";

double logistic(double f) { return 1 / (1 + std::exp(-f)); }

/// π (1 - π).
double logistic_derivative(double f) { return logistic(f) * logistic(-f); }

/// y - π(f), without cancellation.
double log_likelihood_derivative(double y, double f) { return y > 0 ? logistic(-f) : -logistic(f); }

double log_posterior(std::span<const double> y, std::span<const double> latent, std::span<const double> weights) {
    double sum = 0;
    for (std::size_t i = 0; i < y.size(); ++i) {
        const double margin = y[i] > 0 ? latent[i] : -latent[i];
        sum += std::min(margin, 0.0) - std::log1p(std::exp(-std::abs(margin))) - weights[i] * latent[i] / 2;
    }
    return sum;
}

double norm(std::span<const double> values) {
    return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

std::shared_ptr<const KernelSystem> system_with(Observations data, const Covariance& covariance, Values noise) {
    data.alpha = std::move(noise);
    return data.system(covariance);
}

class NewtonIteration {
public:
    NewtonIteration(const Observations& data, const Covariance& covariance, const NewtonOptions& options,
                    const ProgressCallback& progress)
        : data_(data),
          covariance_(covariance),
          options_(options),
          poll_([this, &progress](double) { progress(done_); }),
          vectors_(*data.backend),
          prior_(system_with(data, covariance, {0})),
          y_(vectors_.values_of(data.y)),
          mode_{Values(y_.size()), Values(y_.size())} {
        mode_.log_posterior = log_posterior(y_, mode_.latent, mode_.weights);
        mode_.summary.device = data.backend->name();
    }

    Mode run(std::span<const double> guess) {
        if (!guess.empty()) start_near(guess);
        SolveSummary& summary = mode_.summary;
        Values residual = residual_at(mode_.latent);
        summary.converged = false;
        while (!summary.converged && summary.iterations < options_.max_iter) {
            const Step step = solve(mode_.latent, residual);
            ++summary.iterations;
            const bool moved = search_line(step);
            residual = residual_at(mode_.latent);
            summary.residual = norm(residual) / std::max(norm(mode_.weights), 1e-300);
            const auto [lowest, highest] = std::ranges::minmax(step.latent);
            summary.converged = std::max({-lowest, highest, summary.residual}) <= options_.tol;
            done_ += (1 - done_) / 3;
            if (!moved) break;
        }
        return std::move(mode_);
    }

private:
    struct Step {
        Values weights;
        Values latent;
    };

    /// y - π(f) - a.
    Values residual_at(std::span<const double> latent) const {
        Values residual(y_.size());
        for (std::size_t i = 0; i < y_.size(); ++i)
            residual[i] = log_likelihood_derivative(y_[i], latent[i]) - mode_.weights[i];
        return residual;
    }

    /// Goes from a = 0 to the mode of the likelihood's quadratic expansion about the guess, if that is better.
    void start_near(std::span<const double> guess) {
        Values residual = residual_at(guess);
        const Values noise = equivalent_noise(guess);
        for (std::size_t i = 0; i < y_.size(); ++i) residual[i] += guess[i] / noise[i];
        take_if_better(solve(guess, residual), 1);
    }

    /// Solves (I + W K) δa = r as A δa = W⁻¹ r, with the W of `latent`.
    Step solve(std::span<const double> latent, std::span<const double> residual) {
        constexpr double forcing_term = 1e-3;
        const Values noise = equivalent_noise(latent);
        Values side(y_.size());
        std::ranges::transform(noise, residual, side.begin(), std::multiplies());
        // An error e in the second system is W e in the first, and W ≤ 1/4.
        const double tol = std::max(4 * forcing_term * norm(residual) / std::max(norm(side), 1e-300), 1e-12);

        const Matrix b = vectors_.column_of(side);
        Matrix change = vectors_.empty(b.rows(), 1);
        const SolveTask task{options_.solver, 1, false, other_kernel};
        with_inverse(system_with(data_, covariance_, noise), task, poll_, [&](const auto& inverse) {
            mode_.summary.solver = inverse->is_direct() ? LinearSolver::cholesky : LinearSolver::cg;
            return inverse->solve(b, change.mutable_view(), tol, {}, poll_).residual <= tol;
        });
        Matrix product = vectors_.empty(b.rows(), 1);
        prior_->apply(DType::float64, change, product.mutable_view(), poll_);
        return {vectors_.values_of(change), vectors_.values_of(product)};
    }

    /// The log-posterior is concave, but a whole step may overshoot where the kernel's amplitude is large.
    bool search_line(const Step& step) {
        constexpr int most_halvings = 30;
        for (int halvings = 0; halvings <= most_halvings; ++halvings) {
            if (take_if_better(step, std::ldexp(1.0, -halvings))) return true;
        }
        return false;
    }

    bool take_if_better(const Step& step, double length) {
        constexpr double rounding = 1e-10;
        Mode trial = mode_;
        for (std::size_t i = 0; i < y_.size(); ++i) {
            trial.weights[i] += length * step.weights[i];
            trial.latent[i] += length * step.latent[i];
        }
        trial.log_posterior = log_posterior(y_, trial.latent, trial.weights);
        const bool is_better = trial.log_posterior >= mode_.log_posterior - rounding * std::abs(mode_.log_posterior);
        if (is_better) mode_ = std::move(trial);
        return is_better;
    }

    const Observations& data_;
    const Covariance& covariance_;
    const NewtonOptions& options_;
    double done_ = 0;
    ProgressCallback poll_;
    Vectors vectors_;
    std::shared_ptr<const KernelSystem> prior_;
    Values y_;
    Mode mode_;
};

/// The mode moves as (I + K W)⁻¹ (∂K/∂θ) a, and changes the likelihood through the W in its determinant, at the rate
/// s = -(1 - diag(A⁻¹) / W) (1 - 2π) / 2. That adds u·(∂K/∂θ) a to the gradient. This returns u = A⁻¹ W⁻¹ s.
Matrix mode_adjoint(const KernelSystem& system, const KernelInverse& inverse, const Mode& mode,
                    MatrixView inverse_diagonal, const ProgressCallback& progress) {
    const Vectors& vectors = system.vectors();
    const Values noise = equivalent_noise(mode.latent);
    const Values diagonal = vectors.values_of(inverse_diagonal);
    Values rates(noise.size());
    Values side(noise.size());
    for (std::size_t i = 0; i < noise.size(); ++i) {
        rates[i] = (1 - diagonal[i] * noise[i]) * std::tanh(mode.latent[i] / 2) / 2;
        side[i] = noise[i] * rates[i];
    }
    Matrix u = vectors.empty(system.size(), 1);
    const double tol = std::max(1e-4 * norm(rates) / std::max(norm(side), 1e-300), 1e-12);
    inverse.solve(vectors.column_of(side), u.mutable_view(), tol, {}, progress);
    return u;
}

// With the mode held, the gradient is that of a regression: Σ_ij (a aᵀ - A⁻¹)_ij ∂K_ij/∂θ / 2. That pass over A⁻¹ also
// gives its diagonal, which the second pass needs.
Values gradient_of(const KernelSystem& system, double noise, const KernelInverse& inverse,
                   const Determinant& determinant, const Mode& mode, std::span<const FreeParameter> parameters,
                   const ProgressCallback& progress) {
    const Vectors& vectors = system.vectors();
    const auto add_outer_product = [&](MatrixView left, MatrixView right, Range rows, double keep,
                                       MutableMatrixView strip) {
        vectors.dense().multiply(1, left.row_range(rows.first, rows.count),
                                 transposed(right.row_range(rows.first, strip.cols())), keep, strip);
    };
    const Matrix a = vectors.column_of(mode.weights);
    Matrix diagonal = vectors.empty(system.size(), 1);
    const auto held = [&](Range rows, MutableMatrixView strip) {
        determinant.inverse_strip(rows, -1, strip, progress);
        vectors.combine(-1, diagonal_of(strip.col_range(0, rows.count)), 0,
                        diagonal.mutable_view().row_range(rows.first, rows.count));
        add_outer_product(a, a, rows, 1, strip);
    };
    Values gradient = weighted_derivatives(system, noise, parameters, held, progress);

    const Matrix u = mode_adjoint(system, inverse, mode, diagonal, progress);
    const auto moving = [&](Range rows, MutableMatrixView strip) {
        add_outer_product(u, a, rows, 0, strip);
        add_outer_product(a, u, rows, 1, strip);
    };
    std::ranges::transform(gradient, weighted_derivatives(system, noise, parameters, moving, progress),
                           gradient.begin(), std::plus());
    return gradient;
}

}  // namespace

Values equivalent_noise(std::span<const double> latent) {
    // A row this certain of its class has no more say in the posterior, and 1 / W stays finite.
    constexpr double least_curvature = 1e-10;
    Values noise(latent.size());
    std::ranges::transform(latent, noise.begin(),
                           [&](double f) { return 1 / std::max(logistic_derivative(f), least_curvature); });
    return noise;
}

Mode find_mode(const Observations& data, const Covariance& covariance, const NewtonOptions& options,
               std::span<const double> guess, const ProgressCallback& progress) {
    return NewtonIteration(data, covariance, options, progress).run(guess);
}

// log P(y) ≈ the log-posterior at the mode - log det(I + W K) / 2, where det(I + W K) = det W det A.
Likelihood laplace_likelihood(const Observations& data, const Covariance& covariance, const Mode& mode,
                              const LikelihoodRequest& request, const ProgressCallback& progress) {
    const Values noise = equivalent_noise(mode.latent);
    const std::shared_ptr<const KernelSystem> system = system_with(data, covariance, noise);
    const Index n = system->size();
    double log_noise = 0;
    for (const double variance : noise) log_noise += std::log(variance);
    Likelihood found;
    with_inverse(system, {request.solver, 1, true, other_kernel}, progress, [&](const auto& inverse) {
        Matrix unused = system->vectors().empty(n, 1);
        const Determinant determinant = inverse->determinant(system->vectors().filled(n, 1, 0), unused.mutable_view(),
                                                             request.wanted_error(n), progress);
        found.log = {mode.log_posterior - (determinant.logarithm - log_noise) / 2, determinant.standard_error / 2};
        if (request.parameters.empty()) return true;
        found.gradient =
            gradient_of(*system, covariance.noise, *inverse, determinant, mode, request.parameters, progress);
        return true;
    });
    return found;
}

// It is the chance that f exceeds a logistic variable, and the integral runs over the narrower of the two. The
// integrand is then analytic within about π of the real line, where the trapezoidal rule errs by e^(-2π² / step).
double mean_probability(double mean, double variance) {
    constexpr double step = 0.5;
    const double deviation = std::sqrt(variance);
    const bool over_normal = deviation <= 1;
    const int last = over_normal ? 18 : 72;
    double sum = 0;
    double total_weight = 0;
    for (int node = -last; node <= last; ++node) {
        const double t = step * node;
        const double weight = over_normal ? std::exp(-t * t / 2) : logistic_derivative(t);
        sum += weight * (over_normal ? logistic(mean + deviation * t)
                                     : std::erfc((t - mean) / (std::numbers::sqrt2 * deviation)) / 2);
        total_weight += weight;
    }
    return sum / total_weight;
}

}  // namespace mercer
