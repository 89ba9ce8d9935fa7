#include <algorithm>
#include <cmath>
#include <mutex>

#include "core/checkpoint.hpp"
#include "core/checks.hpp"
#include "core/host_copy.hpp"
#include "core/retry.hpp"
#include "mercer/metrics.hpp"
#include "mercer/svm_validation.hpp"
#include "models/folds.hpp"
#include "models/svm/fit.hpp"
#include "models/svm/held_out_answers.hpp"
#include "models/svm/training_set.hpp"
#include "ops/device/workers.hpp"

namespace mercer {
namespace {

/// The rows of all the ranks, as a problem for each by itself.
template <class Target>
class PooledData {
public:
    PooledData(const Context::Impl& context, const Samples& local_x, std::span<const Target> local_y,
               std::span<const double> local_weights)
        : alone(context.alone()), x(local_x), y(local_y), weights(local_weights) {
        const Communicator& ranks = *context.communicator;
        if (ranks.is_alone()) return;
        require(std::ssize(y) == x.rows(), "there are {} rows but {} targets", x.rows(), y.size());
        const TrainingSet local_set(ranks, x);
        const std::vector<Index> all = numbers_in({0, x.rows()});
        rows_ =
            local_set
                .support(*context.backend_for({0, x.values().space()}), Kernel::linear(), all, local_set.shape().dtype)
                .vectors;
        y = targets_ = ranks.gather(y);
        weights = weights_ = all_weights(ranks, weights, x.rows());
        x = std::visit([](const auto& rows) { return Samples(rows); }, rows_);
    }

    const Communicator& no_ranks() const { return *alone.impl().communicator; }

    Context alone;
    Samples x;
    std::span<const Target> y;
    std::span<const double> weights;

private:
    RowBundle rows_;
    std::vector<Target> targets_;
    std::vector<double> weights_;
};

class Search {
public:
    using Score = std::function<double(const Fold&, std::span<const double> answers, std::span<const double> weights)>;

    Search(const Context& context, const TrainingSet& set, Formulation& formulation,
           const std::optional<Kernel>& kernel, std::span<const Fold> folds, const SvmGrid& grid)
        : context_(context.impl()),
          ranks_(*context_.communicator),
          set_(set),
          formulation_(formulation),
          folds_(folds) {
        check_folds(folds, set.rows());
        Fingerprint dealing;
        for (const Fold& fold : folds) dealing.add_array(fold.training_rows).add_array(fold.test_rows);
        ranks_.require_same("the hash of the folds", std::to_string(dealing.value()));
        for (const Kernel& candidate : grid.kernels) kernels_.push_back(set.kernel(context_.alone(), candidate));
        if (kernels_.empty()) kernels_.push_back(set.kernel(context_.alone(), kernel));
        require(kernels_.size() == 1 || kernels_.front(), "precomputed rows cannot be tried with several kernels");

        for (const double cost : grid.Cs)
            require(cost > 0 && std::isfinite(cost), "C must be positive and finite, not {}", cost);
        std::vector<double> path = grid.Cs;
        std::ranges::sort(path);
        path.erase(std::unique(path.begin(), path.end()), path.end());
        for (const double cost : grid.Cs) factor_of_.push_back(std::ranges::lower_bound(path, cost) - path.begin());
        if (path.empty()) {
            factor_of_ = {0};
        } else {
            formulation.cost = path.front();
            for (double& cost : path) cost /= formulation.cost;
            formulation.options.bound_factors = path;
        }
    }

    /// Each rank takes a run of the pairs of a kernel and a fold, and deals its kernels out to its devices.
    Validation run(const Score& score) {
        const Index points = std::ssize(kernels_) * std::ssize(factor_of_);
        Index slots = 0;
        for (const Fold& fold : folds_) slots += std::ssize(fold.test_rows);
        result_.answers = Matrix(DType::float64, points, slots);
        const std::span all_answers(&result_.answers.mutable_view().at<double>(0, 0), points * slots);
        std::ranges::fill(all_answers, 0);

        Backends backends =
            context_.backends_for(set_.workload(static_cast<double>(points * std::ssize(folds_)), /*may_round=*/false));
        backends.resize(std::min(backends.size(), kernels_.size()));
        const Index workers = std::ssize(backends);
        const auto work = [&](int worker, const ProgressCallback& progress) {
            const auto turns = static_cast<double>(divide_up(std::ssize(kernels_) - worker, workers));
            for (Index turn = 0, k = worker; k < std::ssize(kernels_); ++turn, k += workers) {
                try_kernel(*backends[worker], k,
                           [&](double fraction) { progress((static_cast<double>(turn) + fraction) / turns); });
            }
        };
        run_workers(backends, work, [&](double fraction) { context_.report("tuning", fraction); });
        ranks_.sum(all_answers);
        if (formulation_.classes.size() == 2) {
            std::ranges::transform(all_answers, all_answers.begin(), std::negate());  // LIBSVM's favour the first.
            result_.decisions = Matrix::copy_of(result_.answers);
            for (double& answer : all_answers) answer = answer < 0 ? 0 : 1;
        }
        result_.violation = ranks_.max_of(result_.violation);

        score_points(score);
        result_.converged = result_.violation <= formulation_.options.tolerance;
        result_.device = backends.front()->name();
        return result_;
    }

private:
    /// A row counts in a score as it does in a fit.
    void score_points(const Score& score) {
        std::vector<double> all_weights(set_.rows());
        for (Index i = 0; i < set_.rows(); ++i) all_weights[formulation_.order[i]] = formulation_.weights[i];
        const Index points = result_.answers.rows();
        result_.scores = Matrix(DType::float64, points, std::ssize(folds_));
        std::vector<double> totals(points);
        for (Index f = 0, first = 0; f < std::ssize(folds_); first += std::ssize(folds_[f++].test_rows)) {
            const std::vector<double> weights = values_at(all_weights, folds_[f].test_rows);
            const bool counts = std::ranges::max(weights) > 0;
            for (Index point = 0; point < points; ++point) {
                const std::span answers(&result_.answers.view().at<double>(point, first), weights.size());
                totals[point] += result_.scores.mutable_view().at<double>(point, f) =
                    counts ? score(folds_[f], answers, weights) : 0;
            }
        }
        result_.best = std::ranges::max_element(totals) - totals.begin();
    }

    void try_kernel(const Backend& backend, Index k, const ProgressCallback& progress) {
        const Index fold_count = std::ssize(folds_);
        const Range pairs = ranks_.share_of(std::ssize(kernels_) * fold_count);
        const Index first_fold = std::clamp<Index>(pairs.first - k * fold_count, 0, fold_count);
        const Index count = std::clamp<Index>(pairs.end() - k * fold_count, 0, fold_count) - first_fold;
        if (count == 0) return;
        Index slots_before = 0;
        for (const Fold& fold : folds_.first(first_fold)) slots_before += std::ssize(fold.test_rows);

        double violation = 0;
        set_.with_rows(backend, kernels_[k], formulation_, [&](const TrainingRows& prepared) {
            const KernelRows& rows = *prepared.whole;
            double amplitude = violation = 0;
            const Index folds_at_once = HeldOutAnswers::most_folds(backend, formulation_);
            for (Index first = 0, first_slot = slots_before; first < count; first += folds_at_once) {
                const auto folds = folds_.subspan(first_fold + first, piece_at(first, folds_at_once, count).count);
                std::vector<std::vector<double>> weights;
                for (const Fold& fold : folds) weights.push_back(fold_weights(formulation_, fold.training_rows));
                HeldOutAnswers held_out(backend, formulation_, folds);
                FoldProblems problems(formulation_, weights, [&](const SolvedWave& wave) {
                    held_out.record(wave);
                    for (const DualSolution& solution : wave.solutions)
                        violation = std::max(violation, solution.violation);
                });
                double fraction_done = 0;
                const auto report = [&](double fraction) {
                    fraction_done = (static_cast<double>(first) + fraction * static_cast<double>(folds.size())) /
                                    static_cast<double>(count);
                    progress(fraction_done);
                };
                const auto poll = [&] { progress(fraction_done); };
                solve_duals({backend, rows, formulation_.segments, poll}, problems, formulation_.options, report);
                amplitude = std::max(amplitude, problems.largest_amplitude());

                const std::vector<double> answers = held_out.finish(rows, poll);
                for (Index point = k * std::ssize(factor_of_); const Index factor : factor_of_) {
                    std::copy_n(&answers[factor * held_out.count()], held_out.count(),
                                &result_.answers.mutable_view().at<double>(point++, first_slot));
                }
                first_slot += held_out.count();
            }
            return amplitude;
        });
        const std::scoped_lock lock(mutex_);
        result_.violation = std::max(result_.violation, violation);
    }

    const Context::Impl& context_;
    const Communicator& ranks_;
    const TrainingSet& set_;
    const Formulation& formulation_;
    std::span<const Fold> folds_;
    std::vector<std::optional<Kernel>> kernels_;
    std::vector<Index> factor_of_;  ///< For each C of the grid: its place on the ascending path.
    Validation result_;
    std::mutex mutex_;
};

}  // namespace

Validation validate(const Context& context, const Samples& x, std::span<const Label> labels, const SvcOptions& options,
                    std::span<const Fold> folds, const SvmGrid& grid, std::span<const double> sample_weight) {
    require(!options.nu || grid.Cs.empty(), "nu-SVC has no C to search over");
    return together_with_retries(context, [&](const Context& attempt, const Communicator& /*ranks*/) {
        const PooledData data(attempt.impl(), x, labels, sample_weight);
        const TrainingSet set(data.no_ranks(), data.x);
        const std::unique_ptr<Formulation> svc =
            classification(data.no_ranks(), set.rows(), data.y, options, data.weights);
        return Search(attempt, set, *svc, options.kernel, folds, grid)
            .run([&](const Fold& fold, std::span<const double> places, std::span<const double> weights) {
                std::vector<Label> answers(places.size());
                std::ranges::transform(places, answers.begin(),
                                       [&](double place) { return svc->classes[static_cast<Index>(place)]; });
                return accuracy(values_at(data.y, fold.test_rows), answers, weights);
            });
    });
}

Validation validate(const Context& context, const Samples& x, std::span<const double> targets,
                    const SvrOptions& options, std::span<const Fold> folds, const SvmGrid& grid,
                    std::span<const double> sample_weight) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& /*ranks*/) {
        const PooledData data(attempt.impl(), x, targets, sample_weight);
        const TrainingSet set(data.no_ranks(), data.x);
        const std::unique_ptr<Formulation> svr = regression(data.no_ranks(), set.rows(), data.y, options, data.weights);
        return Search(attempt, set, *svr, options.kernel, folds, grid)
            .run([&](const Fold& fold, std::span<const double> answers, std::span<const double> weights) {
                return r_squared(values_at(data.y, fold.test_rows), answers, weights);
            });
    });
}

}  // namespace mercer
