#include <algorithm>
#include <cmath>

#include "core/checkpoint.hpp"
#include "core/checks.hpp"
#include "core/retry.hpp"
#include "models/class_labels.hpp"
#include "models/gp/classifier.hpp"
#include "models/gp/laplace.hpp"
#include "models/gp/learning.hpp"
#include "models/host_rows.hpp"
#include "models/regression/expansion.hpp"

namespace mercer {
namespace {

using Parts = GaussianProcessClassifierParts;

Observations observations(const std::shared_ptr<const Backend>& backend, const Parts& parts, BinaryProblem problem) {
    const Vectors vectors(*backend);
    const std::vector<Index> rows = problem.rows(parts.class_indices);
    std::vector<double> y(rows.size());
    std::ranges::transform(rows, y.begin(), [&](Index row) { return parts.class_indices[row] == problem.positive; });
    Matrix x = vectors.empty(std::ssize(rows), parts.points.cols());
    backend->gather(parts.points, rows, x.mutable_view());
    return {backend, std::make_shared<const Communicator>(), x, vectors.column_of(y), {0}};
}

/// Throws `IllConditioned` unless the mode is found: anywhere else, the formulas of the likelihood do not hold.
Mode converged_mode(const Observations& data, const Covariance& covariance, const NewtonOptions& options,
                    std::span<const double> guess, const ProgressCallback& progress) {
    Mode mode = find_mode(data, covariance, options, guess, progress);
    if (mode.summary.converged) return mode;
    throw IllConditioned(
        fmt::format("Newton's method found no mode in {} steps; lower the kernel's factor", mode.summary.iterations));
}

/// Sets `values` to those of the parameters.
LatentProcess fit_process(const Context::Impl& context, const Observations& data, const ClassifierSettings& settings,
                          Covariance covariance, std::span<const FreeParameter> parameters,
                          std::vector<double>& values) {
    const GaussianProcessOptions& options = settings.process;
    bool learning_converged = true;
    std::vector<double> last_mode;
    const auto guess_for = [&](const Observations& rows) {
        return std::ssize(last_mode) == rows.y.rows() ? std::span<const double>(last_mode) : std::span<const double>();
    };
    if (!parameters.empty()) {
        const auto likelihood = [&](const Observations& rows, const Covariance& tried, const LikelihoodRequest& request,
                                    const ProgressCallback& progress) {
            const Mode mode = converged_mode(rows, tried, {options.solver}, guess_for(rows), progress);
            last_mode = mode.latent;
            return laplace_likelihood(rows, tried, mode, request, progress);
        };
        Context::Impl without_store = context;
        without_store.options.checkpoint = nullptr;
        Checkpoint idle(without_store, {});
        const Learnt learnt = learn(context, data, covariance, parameters, options, idle, likelihood);
        covariance = covariance.moved(parameters, learnt.logs);
        learning_converged = learnt.converged;
        for (const double log : learnt.logs) values.push_back(std::exp(log));
    }
    Mode mode = find_mode(data, covariance, {options.solver, options.tol, settings.max_iter}, guess_for(data),
                          [&](double fraction) { context.report("finding the mode", fraction); });
    return {covariance.kernel,       covariance.noise, std::move(mode.latent),
            std::move(mode.weights), mode.summary,     learning_converged};
}

bool is_collapsed(const Observations& data, const LatentProcess& process) {
    const RegressionData rows(*data.backend, data.x, {process.mode.data(), data.x.rows(), 1});
    return rows.expansion(*data.backend, process.kernel, rows.x, {process.weights.data(), data.x.rows(), 1}).collapsed;
}

void set_classes(const Communicator& ranks, std::span<const Label> labels, Parts& parts) {
    refuse_continuous_labels(ranks, labels);
    std::vector<Label>& classes = parts.classes;
    classes.assign(labels.begin(), labels.end());
    std::ranges::sort(classes);
    classes.erase(std::ranges::unique(classes).begin(), classes.end());
    require(classes.size() >= 2, "y has only 1 class, {}, and a classifier needs at least two", classes.front());
    for (const Label label : labels)
        parts.class_indices.push_back(std::ranges::lower_bound(classes, label) - classes.begin());
}

}  // namespace

Index BinaryProblem::count(Index classes, MultiClass multi_class) {
    return classes > 2 && multi_class == MultiClass::one_vs_rest ? classes : classes * (classes - 1) / 2;
}

std::vector<BinaryProblem> BinaryProblem::all(Index classes, MultiClass multi_class) {
    std::vector<BinaryProblem> problems;
    for (Index first = 0; first < classes; ++first) {
        if (classes > 2 && multi_class == MultiClass::one_vs_rest) {
            problems.push_back({first});
        } else {
            for (Index second = first + 1; second < classes; ++second) problems.push_back({second, first});
        }
    }
    return problems;
}

std::vector<Index> BinaryProblem::rows(std::span<const Index> class_indices) const {
    std::vector<Index> taken;
    for (Index row = 0; row < std::ssize(class_indices); ++row) {
        if (!negative || class_indices[row] == negative || class_indices[row] == positive) taken.push_back(row);
    }
    return taken;
}

ClassifierFit train(const Context& context, MatrixView x, std::span<const Label> labels,
                    const ClassifierSettings& settings, std::span<const FreeParameter> parameters) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        require(ranks.is_alone(), "a Gaussian process classifier cannot be fitted on several ranks");
        require(x.rows() == std::ssize(labels), "X has {} rows, but y has {}", x.rows(), labels.size());
        const LinearSolver solver = settings.process.solver;
        // Even with a fixed kernel, a fit is many solves.
        const auto backend = backend_for_system(attempt.impl(), x.rows(), x.space(), {solver, 1, true});
        Parts parts;
        parts.points = checked_host_copy(*backend, x, x.dtype(), "X");
        operations_per_pair(settings.process.kernel, x.cols(), 1);  // Checks the number of scales.
        set_classes(ranks, labels, parts);
        parts.multi_class = settings.multi_class;
        parts.solver = solver;
        parts.tol = settings.process.tol;

        std::vector<std::vector<double>> values;
        bool collapsed = true;
        for (const BinaryProblem problem : BinaryProblem::all(std::ssize(parts.classes), parts.multi_class)) {
            const Observations data = observations(backend, parts, problem);
            require_room_for_solver(*backend, data.x.rows(), solver);
            const Covariance start = settings.covariances.empty()
                                         ? Covariance{settings.process.kernel, settings.process.noise.value_or(0)}
                                         : settings.covariances.at(parts.processes.size());
            parts.processes.push_back(
                fit_process(attempt.impl(), data, settings, start, parameters, values.emplace_back()));
            collapsed = collapsed && is_collapsed(data, parts.processes.back());
        }
        return ClassifierFit{GaussianProcessClassifierModel(std::move(parts)), values, collapsed};
    });
}

Likelihood likelihood_under(const Context& context, const GaussianProcessClassifierModel& model, Index process,
                            const Covariance& covariance, std::span<const FreeParameter> parameters) {
    const Parts& parts = model.parts();
    require(process >= 0 && process < std::ssize(parts.processes), "the model has no process {}", process);
    return with_retries(context, [&](const Context& attempt) {
        const auto backend = backend_for_system(attempt.impl(), parts.points.rows(), {}, {parts.solver, 16});
        const Observations data =
            observations(backend, parts, BinaryProblem::all(std::ssize(parts.classes), parts.multi_class)[process]);
        const ProgressCallback progress = [&](double fraction) { attempt.impl().report("likelihood", fraction); };
        const Mode mode = converged_mode(data, covariance, {parts.solver}, parts.processes[process].mode, progress);
        return laplace_likelihood(data, covariance, mode, {parts.solver, parameters}, progress);
    });
}

LogLikelihood log_marginal_likelihood(const Context& context, const GaussianProcessClassifierModel& model) {
    const std::vector<LatentProcess>& processes = model.parts().processes;
    const auto count = static_cast<double>(processes.size());
    // The estimates share their probes, so their errors may add up.
    LogLikelihood mean;
    for (Index p = 0; p < std::ssize(processes); ++p) {
        const LogLikelihood one =
            likelihood_under(context, model, p, {processes[p].kernel, processes[p].noise}, {}).log;
        mean.value += one.value / count;
        mean.standard_error += one.standard_error / count;
    }
    return mean;
}

}  // namespace mercer
