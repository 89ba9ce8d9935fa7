#include "models/gp/gp_fit.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/checkpoint.hpp"
#include "core/checks.hpp"
#include "core/retry.hpp"
#include "models/gp/learning.hpp"
#include "models/host_rows.hpp"
#include "models/regression/expansion.hpp"
#include "models/results.hpp"

namespace mercer {
namespace {

FreeParameter free_noise(const Observations& data, std::optional<double> start) {
    const double squares = Vectors::in_step(*data.backend, *data.ranks).dot(data.y, data.y);
    const double size = squares > 0 ? squares / static_cast<double>(data.y.rows() * data.y.cols()) : 1;
    const double value = start.value_or(size / 10);
    return {FreeParameter::Role::noise, value, std::min(1e-8 * size, value), std::max(1e3 * size, value)};
}

Observations observations(const Context& context, const std::shared_ptr<const Backend>& backend, MatrixView x,
                          const GaussianProcessParts& parts) {
    const Vectors vectors(*backend);
    return {backend, context.impl().communicator, vectors.copy_of(x), vectors.copy_of(parts.targets), parts.alpha};
}

void describe(Fingerprint& fit, const RegressionData& data, const GaussianProcessOptions& options,
              std::span<const FreeParameter> parameters, std::uint64_t seed) {
    fit.add_array("gp").add_matrix(data.x).add_matrix(data.y).add_array(options.kernel.to_string());
    fit.add_array(options.alpha).add(options.normalize_y, options.learn_noise, options.noise.value_or(-1));
    fit.add(options.restarts, seed, options.solver, options.tol);
    for (const FreeParameter& parameter : parameters) {
        fit.add(parameter.role, parameter.feature, parameter.value, parameter.lower, parameter.upper, parameter.power);
        for (const FreeParameter::Place place : parameter.places) fit.add(place.term, place.part);
    }
}

/// A checkpoint of format 1 from Python hashes no `random_state`, but the first draw of NumPy's generator from it.
std::uint64_t python_seed_in_format_1(const GaussianProcessOptions& options) {
    if (options.restarts == 0) return 0;
    std::mt19937 generator(options.seed);
    const std::uint64_t high = generator();
    return (high << 32 | generator()) & INT64_MAX;
}

GaussianProcessFit fit_all_rows(const Context& context, MatrixView x, MatrixView y,
                                const GaussianProcessOptions& options, std::vector<FreeParameter> parameters) {
    require_one_or_each(options.alpha, "alpha", x.rows(), "rows");
    const bool learns = options.learn_noise || !parameters.empty();
    const auto backend =
        backend_for_system(context.impl(), x.rows(), common_space({x, y}), {options.solver, y.cols(), learns});
    require_room_for_solver(*backend, x.rows(), options.solver);
    RegressionData given(*backend, x, y);
    operations_per_pair(options.kernel, x.cols(), 1);  // Checks the number of scales.

    const auto with_seed = [&](std::uint64_t seed) {
        return [&, seed](Fingerprint& fit) { describe(fit, given, options, parameters, seed); };
    };
    Checkpoint checkpoint(context.impl(), with_seed(options.seed), with_seed(python_seed_in_format_1(options)));

    GaussianProcessParts parts;
    parts.offsets.assign(y.cols(), 0);
    parts.scales.assign(y.cols(), 1);
    if (options.normalize_y) normalize_targets(given.y.mutable_view(), parts);
    parts.targets = given.y;
    parts.alpha = options.alpha;
    parts.solver = options.solver;
    parts.tol = options.tol;
    const Observations data = observations(context, backend, x, parts);

    Covariance covariance{options.kernel, options.noise.value_or(0)};
    if (options.learn_noise) covariance.noise = parameters.emplace_back(free_noise(data, options.noise)).value;
    std::vector<double> values;
    if (learns) {
        const Learnt learnt = learn(context.impl(), data, covariance, parameters, options, checkpoint);
        covariance = covariance.moved(parameters, learnt.logs);
        parts.learning_converged = learnt.converged;
        for (const double log : learnt.logs) values.push_back(std::exp(log));
    }

    const std::shared_ptr<const KernelSystem> system = data.system(covariance);
    Matrix weights = system->vectors().empty(y.rows(), y.cols());
    SolveTask task{options.solver, y.cols(), false, more_noise, &checkpoint, given.varying_fraction()};
    // After a search by Cholesky, one more costs little.
    if (learns && prefers_cholesky(*system, {options.solver, y.cols(), true})) task.solver = LinearSolver::cholesky;
    std::optional<double> log_determinant;
    parts.summary =
        solve_system(context.impl(), system, task, data.y, weights.mutable_view(), options.tol, &log_determinant);
    if (log_determinant) {
        parts.likelihood = {
            gaussian_log_density(system->vectors().dot(data.y, weights), *log_determinant, y.rows(), y.cols())};
    }
    parts.noise = covariance.noise;
    parts.expansion = given.expansion(*backend, covariance.kernel, given.x, weights);
    return {GaussianProcessModel(std::move(parts)), values};
}

}  // namespace

void normalize_targets(MutableMatrixView y, GaussianProcessParts& parts) {
    const auto n = static_cast<double>(y.rows());
    for (Index r = 0; r < y.cols(); ++r) {
        double mean = 0;
        double squares = 0;
        for (Index i = 0; i < y.rows(); ++i) mean += (y(i, r) - y(0, r)) / n;
        mean += y(0, r);
        for (Index i = 0; i < y.rows(); ++i) squares += (y(i, r) - mean) * (y(i, r) - mean);
        const double deviation = std::sqrt(squares / n);
        require(std::isfinite(deviation), "y is too large to square; scale it down");
        parts.offsets[r] = mean;
        parts.scales[r] = deviation > 1e-15 * std::abs(mean) ? deviation : 1;
        for (Index i = 0; i < y.rows(); ++i) y.at<double>(i, r) = (y(i, r) - mean) / parts.scales[r];
    }
}

GaussianProcessFit train(const Context& context, MatrixView x, MatrixView y, const GaussianProcessOptions& options,
                         const std::vector<FreeParameter>& parameters) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        if (ranks.is_alone()) return fit_all_rows(attempt, x, y, options, parameters);
        require(x.rows() == y.rows(), "X has {} rows, but y has {}", x.rows(), y.rows());
        GaussianProcessOptions agreed = options;
        agreed.seed = ranks.each(options.seed).front();
        const std::vector<double> alphas = ranks.gather(options.alpha);
        if (ranks.any(options.alpha.size() != 1 || std::ranges::count(alphas, options.alpha.front()) < ranks.size())) {
            require_one_or_each(options.alpha, "alpha", x.rows(), "rows");
            if (options.alpha.size() == 1) agreed.alpha.resize(x.rows(), options.alpha.front());
            agreed.alpha = ranks.gather(agreed.alpha);
        }
        const PooledRows all_x(attempt.impl(), x, "X");
        return fit_all_rows(attempt, all_x, PooledRows(attempt.impl(), y, "y"), agreed, parameters);
    });
}

Likelihood likelihood_under(const Context& context, const GaussianProcessModel& model, const Covariance& covariance,
                            std::span<const FreeParameter> parameters) {
    return with_retries(context, [&](const Context& attempt) {
        const GaussianProcessParts& parts = model.parts();
        const auto backend = backend_for_system(attempt.impl(), parts.targets.rows(), {}, {parts.solver, 16});
        return likelihood_of(observations(attempt.impl().alone(), backend, parts.expansion.points, parts), covariance,
                             {parts.solver, parameters},
                             [&](double fraction) { attempt.impl().report("likelihood", fraction); });
    });
}

LogLikelihood log_marginal_likelihood(const Context& context, const GaussianProcessModel& model) {
    const GaussianProcessParts& parts = model.parts();
    if (parts.likelihood) return *parts.likelihood;
    return likelihood_under(context, model, {parts.expansion.kernel, parts.noise}, {}).log;
}

}  // namespace mercer
