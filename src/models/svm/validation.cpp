#include <algorithm>
#include <cmath>
#include <mutex>

#include "core/checks.hpp"
#include "mercer/svm_validation.hpp"
#include "models/scores.hpp"
#include "models/svm/held_out_answers.hpp"
#include "models/svm/training_set.hpp"
#include "ops/workers.hpp"

namespace mercer {
namespace {

void check_folds(std::span<const Fold> folds, Index rows) {
    require(!folds.empty(), "cross-validation needs at least one fold");
    for (Index f = 0; const Fold& fold : folds) {
        require(!fold.training_rows.empty() && !fold.test_rows.empty(), "fold {} needs training rows and test rows", f);
        std::vector<bool> taken(rows);
        for (const std::vector<Index>* list : {&fold.training_rows, &fold.test_rows}) {
            for (const Index row : *list) {
                require(row >= 0 && row < rows, "fold {} names the row with index {}, and there are {}", f, row, rows);
                require(list == &fold.training_rows || !taken[row],
                        "fold {} tests the row with index {}, which it also trains on or tests twice", f, row);
                taken[row] = true;
            }
        }
        ++f;
    }
}

class Search {
public:
    Search(const Context& context, const TrainingSet& set, Formulation& formulation,
           const std::optional<Kernel>& kernel, std::span<const Fold> folds, const SvmGrid& grid)
        : context_(context.impl()), set_(set), formulation_(formulation), folds_(folds) {
        check_folds(folds, set.rows());
        for (const Kernel& own : grid.kernels) kernels_.push_back(set.kernel(context, own));
        if (kernels_.empty()) kernels_.push_back(set.kernel(context, kernel));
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

    /// The kernels are dealt out to the devices.
    Validation run(const std::function<double(const Fold&, std::span<const double>)>& score) {
        const Index points = std::ssize(kernels_) * std::ssize(factor_of_);
        Index slots = 0;
        for (const Fold& fold : folds_) slots += std::ssize(fold.test_rows);
        result_.answers = Matrix(DType::float64, points, slots);

        const auto backends = context_.backends_for(set_.workload(static_cast<double>(points * std::ssize(folds_))));
        const auto workers = static_cast<int>(std::min(backends.size(), kernels_.size()));
        const auto work = [&](int worker, const ProgressCallback& progress) {
            const auto turns = static_cast<double>(divide_up(std::ssize(kernels_) - worker, workers));
            for (Index turn = 0, k = worker; k < std::ssize(kernels_); ++turn, k += workers) {
                try_kernel(*backends[worker], k,
                           [&](double share) { progress((static_cast<double>(turn) + share) / turns); });
            }
        };
        run_workers(workers, work, [&](double share) { context_.report("tuning", share); });

        result_.scores = Matrix(DType::float64, points, std::ssize(folds_));
        std::vector<double> totals(points);
        for (Index point = 0; point < points; ++point) {
            const double* answers = &result_.answers.view().at<double>(point, 0);
            for (Index f = 0; const Fold& fold : folds_) {
                totals[point] += result_.scores.mutable_view().at<double>(point, f++) =
                    score(fold, {answers, fold.test_rows.size()});
                answers += fold.test_rows.size();
            }
        }
        result_.best = std::ranges::max_element(totals) - totals.begin();
        result_.converged = result_.violation <= formulation_.options.tolerance;
        result_.device = backends.front()->name();
        return result_;
    }

private:
    void try_kernel(const Backend& backend, Index k, const ProgressCallback& progress) {
        double violation = 0;
        set_.with_rows(backend, kernels_[k], formulation_, [&](const KernelRows& rows) {
            double norm = violation = 0;
            const Index count = std::ssize(folds_);
            const Index folds_at_once = HeldOutAnswers::most_folds(backend, formulation_);
            for (Index first = 0, first_slot = 0; first < count; first += folds_at_once) {
                const auto folds = folds_.subspan(first, piece_at(first, folds_at_once, count).count);
                std::vector<std::vector<double>> weights;
                for (const Fold& fold : folds) weights.push_back(fold_weights(formulation_, fold.training_rows));
                HeldOutAnswers held_out(backend, formulation_, folds);
                FoldProblems problems(formulation_, weights, [&](const SolvedWave& wave) {
                    held_out.record(wave);
                    for (const DualSolution& solution : wave.solutions)
                        violation = std::max(violation, solution.violation);
                });
                double share_done = 0;
                const auto report = [&](double share) {
                    share_done = (static_cast<double>(first) + share * static_cast<double>(folds.size())) /
                                 static_cast<double>(count);
                    progress(share_done);
                };
                norm = std::max(norm, problems.solve(context_, backend, rows, report));

                const std::vector<double> answers = held_out.finish(rows, [&] { progress(share_done); });
                for (Index point = k * std::ssize(factor_of_); const Index factor : factor_of_) {
                    std::copy_n(&answers[factor * held_out.count()], held_out.count(),
                                &result_.answers.mutable_view().at<double>(point++, first_slot));
                }
                first_slot += held_out.count();
            }
            return norm;
        });
        const std::scoped_lock lock(mutex_);
        result_.violation = std::max(result_.violation, violation);
    }

    const Context::Impl& context_;
    const TrainingSet& set_;
    const Formulation& formulation_;
    std::span<const Fold> folds_;
    std::vector<std::optional<Kernel>> kernels_;
    std::vector<Index> factor_of_;  ///< For each C of the grid: its place on the ascending path.
    Validation result_;
    std::mutex mutex_;
};

}  // namespace

Validation cross_validate(const Context& context, const Samples& x, std::span<const Label> labels,
                          const SvcOptions& options, std::span<const Fold> folds, const SvmGrid& grid,
                          std::span<const double> sample_weight) {
    require(!options.nu || grid.Cs.empty(), "nu-SVC has no C to search over");
    const TrainingSet set(x);
    const std::unique_ptr<Formulation> svc = classification(x.rows(), labels, options, sample_weight);
    return Search(context, set, *svc, options.kernel, folds, grid)
        .run([&](const Fold& fold, std::span<const double> answers) {
            double right = 0;
            for (std::size_t i = 0; i < answers.size(); ++i) {
                right += svc->classes[static_cast<Index>(answers[i])] == labels[fold.test_rows[i]] ? 1 : 0;
            }
            return right / static_cast<double>(answers.size());
        });
}

Validation cross_validate(const Context& context, const Samples& x, std::span<const double> targets,
                          const SvrOptions& options, std::span<const Fold> folds, const SvmGrid& grid,
                          std::span<const double> sample_weight) {
    const TrainingSet set(x);
    const std::unique_ptr<Formulation> svr = regression(x.rows(), targets, options, sample_weight);
    return Search(context, set, *svr, options.kernel, folds, grid)
        .run([&](const Fold& fold, std::span<const double> answers) {
            std::vector<double> truth(answers.size());
            std::ranges::transform(fold.test_rows, truth.begin(), [&](Index row) { return targets[row]; });
            return r_squared(truth, answers);
        });
}

}  // namespace mercer
