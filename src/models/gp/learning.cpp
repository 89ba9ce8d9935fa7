#include "models/gp/learning.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>

#include "core/checkpoint.hpp"
#include "core/checks.hpp"
#include "models/gp/search_stages.hpp"
#include "solvers/optimize/lbfgs.hpp"

// The search ends on all the rows. It begins on stand-ins for their likelihood, each of which hands on both the place
// and the curvature that it found.

namespace mercer {
namespace {

std::vector<double> deviations_of(const Vectors& vectors, MatrixView x) {
    Matrix centred = vectors.copy_of(x);
    const Matrix means = vectors.column_of(vectors.backend().kernels().column_means(x));
    vectors.combine(-1, transposed(means.view()), 1, centred.mutable_view());
    std::vector<double> deviations = vectors.dots(centred, centred);
    for (double& deviation : deviations) deviation = std::sqrt(deviation / static_cast<double>(x.rows()));
    return deviations;
}

/// A period's maximum is the narrower the more cycles the rows span. Stretched by this, a step of 1 in its logarithm
/// shifts a typical row by one radian, and so stays on that peak.
double stretch_of(const FreeParameter& parameter, std::span<const double> deviations) {
    if (parameter.role != FreeParameter::Role::period) return 1;
    const double deviation =
        parameter.feature == FreeParameter::all_features ? std::ranges::max(deviations) : deviations[parameter.feature];
    return std::clamp(2 * std::numbers::pi * deviation / parameter.value, 1.0, 1e6);
}

/// A place is the parameters' stretched logarithms. The variables of the search are those of the untied ones.
class Search {
public:
    Search(const Context::Impl& context, const Covariance& start, std::span<const FreeParameter> parameters,
           LinearSolver solver, const Observations& data, const LikelihoodFunction& likelihood)
        : context_(context),
          start_(start),
          parameters_(parameters),
          solver_(solver),
          likelihood_(likelihood),
          vectors_(*data.backend) {
        const std::vector<double> deviations = deviations_of(vectors_, data.x);
        for (const FreeParameter& parameter : parameters) {
            require(parameter.lower > 0 && parameter.lower <= parameter.upper && parameter.value > 0 &&
                        std::isfinite(parameter.value),
                    "a parameter of {} cannot be learnt between {} and {}", parameter.value, parameter.lower,
                    parameter.upper);
            stretches_.push_back(stretch_of(parameter, deviations));
            if (!parameter.is_tied) {
                untied_.push_back(std::ssize(variable_of_));
                lower_.push_back(-infinity);
                upper_.push_back(infinity);
            }
            variable_of_.push_back(std::ssize(untied_) - 1);
            const double shift = shifts_.emplace_back(std::log(parameter.value / parameters[untied_.back()].value));
            const double upper = stretches_.back() * std::log(std::min(parameter.upper, 1e100)) - shift;
            lower_.back() = std::max(lower_.back(), stretches_.back() * std::log(parameter.lower) - shift);
            upper_.back() = std::min(upper_.back(), upper);
            require(lower_.back() <= upper_.back(), "{} cannot be tied within its bounds: widen them", parameter.name);
        }
    }

    /// Of several starts, the maximum that is highest on the rows of this one stage.
    std::vector<double> best_start(const SearchStage& stage) {
        std::size_t count = 1;
        for (const FreeParameter& parameter : parameters_) count = std::max(count, parameter.starts.size());
        std::vector<double> best = given_start(0);
        double lowest = infinity;
        for (std::size_t s = 0; count > 1 && s < count; ++s) {
            std::vector<double> logs = given_start(s);
            const double value = run({&stage, 1}, logs, [](Index, const std::vector<double>&) {}).reached.value;
            if (value < lowest) std::tie(lowest, best) = std::pair(value, logs);
        }
        return best;
    }

    std::vector<double> random_start(RandomBits& bits) const {
        std::vector<double> variables(untied_.size());
        for (std::size_t v = 0; v < variables.size(); ++v)
            variables[v] = std::lerp(lower_[v], upper_[v], uniform(bits));
        return place_of(variables);
    }

    /// Called after each step with the number of stages that are still to come, and the best place in this one.
    using StepObserver = std::function<void(Index stages_left, const std::vector<double>& logs)>;

    /// Moves `logs` to a maximum. The value that it returns is minus the likelihood per row.
    LbfgsResult run(std::span<const SearchStage> stages, std::vector<double>& logs, const StepObserver& observe) {
        constexpr Index memory = 20;
        constexpr double longest_step = 2;
        const Matrix lower = vectors_.column_of(lower_);
        const Matrix upper = vectors_.column_of(upper_);
        Matrix x = vectors_.column_of(variables_of(logs));
        Lbfgs lbfgs(vectors_, x.rows(), memory);
        LbfgsResult result;
        for (const SearchStage& stage : stages) {
            const bool is_last = &stage == &stages.back();
            const std::vector<Observations> parts =
                stage.parts(stages.back().rows, start_.moved(parameters_, unstretched(place_at(x))));
            const std::string_view kind = stage.block_rows > 0 ? "blocks of " : "";
            stage_ = is_last ? "learning" : fmt::format("learning on {}{} rows", kind, stage.rows.x.rows());
            const bool is_estimate =
                !prefers_cholesky(*stage.rows.system(start_), {solver_, stage.rows.y.cols(), true});
            done_ = 0;
            lowest_ = infinity;
            const auto on_step = [&](Index, double) {
                done_ += (1 - done_) / 8;
                observe(&stages.back() - &stage, lowest_place_);
            };
            const auto search = [&] {
                return lbfgs.minimise(
                    [&](MatrixView at, MutableMatrixView gradient) { return evaluate(parts, at, gradient); },
                    x.mutable_view(),
                    {.max_iterations = is_last ? 300 : 60,
                     .gradient_tol = 1e-8,
                     .gain_tol = gain_tol(stage, is_estimate, is_last),
                     .trusts_curvature = is_estimate || stage.block_rows > 0,
                     .longest_step = longest_step,
                     .lower = lower,
                     .upper = upper,
                     .on_step = on_step});
            };
            result = search();
            if (!std::isfinite(result.reached.value) && &stage != &stages.front()) {
                // What suited fewer rows is singular on these.
                x = vectors_.column_of(variables_of(logs));
                result = search();
            }
        }
        logs = place_at(x);
        return result;
    }

    std::vector<double> unstretched(std::vector<double> values) const {
        std::ranges::transform(values, stretches_, values.begin(), std::divides());
        return values;
    }

    const std::string& last_failure() const { return last_failure_; }

private:
    std::vector<double> given_start(std::size_t index) const {
        std::vector<double> logs(parameters_.size());
        for (std::size_t p = 0; p < logs.size(); ++p) {
            const std::vector<double>& starts = parameters_[p].starts;
            logs[p] = stretches_[p] * std::log(starts[std::min(index, starts.size() - 1)] * parameters_[p].value);
        }
        return place_of(variables_of(logs));
    }

    std::vector<double> variables_of(std::span<const double> place) const {
        std::vector<double> variables(untied_.size());
        for (std::size_t v = 0; v < variables.size(); ++v)
            variables[v] = std::clamp(place[untied_[v]], lower_[v], upper_[v]);
        return variables;
    }

    std::vector<double> place_of(std::span<const double> variables) const {
        std::vector<double> place = shifts_;
        for (std::size_t p = 0; p < place.size(); ++p) place[p] += variables[variable_of_[p]];
        return place;
    }

    std::vector<double> place_at(MatrixView x) const { return place_of(vectors_.values_of(x)); }

    /// Per row. In all it is far below 1, by which a parameter's own standard error changes the likelihood; or, if the
    /// likelihood is an estimate, near what the error of its gradient hides.
    static double gain_tol(const SearchStage& stage, bool is_estimate, bool is_last) {
        const auto n = static_cast<double>(stage.rows.x.rows());
        if (stage.block_rows > 0) return 2e-4;  // Their maximum is further than this from the true one.
        if (is_estimate) return std::max(0.05 / n, 3e-5);
        return !is_last ? 0.1 / n : n <= 1000 ? 1e-8 : 0.01 / n;
    }

    Evaluation evaluate(std::span<const Observations> parts, MatrixView at, MutableMatrixView gradient) {
        const std::vector<double> place = place_at(at);
        const Covariance covariance = start_.moved(parameters_, unstretched(place));
        try {
            double n = 0;
            Likelihood found{{}, std::vector<double>(place.size())};
            for (const Observations& part : parts) {
                const Likelihood of_part = likelihood_(part, covariance, {solver_, parameters_, false},
                                                       [&](double) { context_.report(stage_, done_); });
                n += static_cast<double>(part.x.rows());
                found.log = {found.log.value + of_part.log.value,
                             std::hypot(found.log.standard_error, of_part.log.standard_error)};
                std::ranges::transform(found.gradient, of_part.gradient, found.gradient.begin(), std::plus());
            }
            std::vector<double> by_variable(untied_.size());
            for (std::size_t p = 0; p < place.size(); ++p)
                by_variable[variable_of_[p]] += found.gradient[p] / stretches_[p];
            vectors_.combine(-1 / n, vectors_.column_of(by_variable), 0, gradient);
            if (-found.log.value < lowest_) {
                lowest_ = -found.log.value;
                lowest_place_ = place;
            }
            return {-found.log.value / n, 3 * found.log.standard_error / n};
        } catch (const IllConditioned& error) {
            last_failure_ = error.what();
            return {infinity};
        }
    }

    const Context::Impl& context_;
    const Covariance& start_;
    std::span<const FreeParameter> parameters_;
    LinearSolver solver_;
    const LikelihoodFunction& likelihood_;
    Vectors vectors_;
    // For each parameter: its stretched logarithm is a variable plus a shift.
    std::vector<double> stretches_;
    std::vector<Index> variable_of_;
    std::vector<double> shifts_;
    // For each variable.
    std::vector<Index> untied_;  ///< Its parameter.
    std::vector<double> lower_;
    std::vector<double> upper_;
    std::string stage_;
    double done_ = 0;
    double lowest_ = infinity;  ///< Within the stage.
    std::vector<double> lowest_place_;
    std::string last_failure_ = "the likelihood is not finite; scale the targets";
};

/// How far the searches have got.
struct Journal {
    explicit Journal(const CheckpointState& state) {
        if (!state.contains("search")) return;
        const std::vector<double>& numbers = state.at("search");
        run = static_cast<Index>(numbers.at(0));
        stages_left = static_cast<Index>(numbers.at(1));
        lowest = numbers.at(2);
        place = state.at("search.place");
        best = {state.at("search.best"), numbers.at(3) != 0};
    }

    CheckpointState state() const {
        return {{"search",
                 {static_cast<double>(run), static_cast<double>(stages_left), lowest, best.converged ? 1.0 : 0.0}},
                {"search.place", place},
                {"search.best", best.logs}};
    }

    Index run = 0;
    Index stages_left = 0;
    std::vector<double> place;  ///< Empty until the run has taken a step.
    double lowest = infinity;   ///< Of the runs that have ended.
    Learnt best;
};

}  // namespace

Learnt learn(const Context::Impl& context, const Observations& data, const Covariance& start,
             std::span<const FreeParameter> parameters, const GaussianProcessOptions& options, Checkpoint& checkpoint,
             const LikelihoodFunction& likelihood) {
    Search search(context, start, parameters, options.solver, data, likelihood);
    RandomBits bits(options.seed);
    const std::vector<SearchStage> stages = search_stages(data, start, options.solver, bits);
    Journal journal(checkpoint.state());
    const auto observe = [&](Index stages_left, const std::vector<double>& logs) {
        journal.stages_left = stages_left;
        journal.place = logs;
        if (checkpoint.is_due()) checkpoint.save(journal.state());
    };
    for (Index run = 0; run <= options.restarts; ++run) {
        std::vector<double> logs = run == 0 ? std::vector<double>() : search.random_start(bits);
        if (run < journal.run) continue;
        const bool resumes = journal.place.size() == parameters.size() && journal.stages_left < std::ssize(stages);
        if (resumes) logs = journal.place;
        if (logs.empty()) logs = search.best_start(stages.front());
        const LbfgsResult result =
            search.run(std::span(stages).last(resumes ? journal.stages_left + 1 : stages.size()), logs, observe);
        if (result.reached.value < journal.lowest) {
            journal.lowest = result.reached.value;
            journal.best = {search.unstretched(logs), result.converged};
        }
        journal.run = run + 1;
        journal.place.clear();
    }
    if (journal.best.logs.empty()) throw IllConditioned(search.last_failure());
    checkpoint.save(journal.state());
    return journal.best;
}

}  // namespace mercer
