#include <algorithm>
#include <numeric>
#include <utility>

#include "core/parallel.hpp"
#include "core/retry.hpp"
#include "models/svm/calibration.hpp"
#include "models/svm/fit.hpp"
#include "models/svm/solve_machines.hpp"

namespace mercer {
namespace {

constexpr int calibration_folds = 5;
constexpr const char* finished_mark = "finished";

/// A number for each machine and each of its rows, in LIBSVM's layout: a column for every row of the formulation.
class MachineTable {
public:
    explicit MachineTable(const Formulation& formulation)
        : values_(DType::float64, std::max<Index>(std::ssize(formulation.classes) - 1, 1),
                  std::ssize(formulation.order)),
          pairs_(!formulation.classes.empty()) {
        clear();
    }

    void clear() {
        std::fill_n(static_cast<double*>(values_.mutable_view().data()), values_.rows() * values_.cols(), 0.0);
    }
    double& at(std::array<int, 2> machine, int side, Index row) {
        return values_.mutable_view().at<double>(!pairs_ ? 0 : side == 0 ? machine[1] - 1 : machine[0], row);
    }
    MatrixView view() const { return values_; }

private:
    Matrix values_;
    bool pairs_;
};

/// All of a fit but what is peculiar to its kind of model.
class Fit {
public:
    /// With `folds`, also the decision at every row of a model that did not train on it.
    template <class Options>
    Fit(const Context& context, const TrainingSet& set, const Formulation& formulation, const Options& options,
        std::span<const Fold> folds)
        : context_(context.impl()),
          formulation_(formulation),
          backend_(context_.backend_for(set.workload(1 + static_cast<double>(folds.size()), /*may_round=*/true))),
          chunking_(options.chunking) {
        const std::optional<Kernel> kernel = set.kernel(context, options.kernel);
        Checkpoint checkpoint(context_, [&](Fingerprint& fingerprint) { describe(fingerprint, set, kernel); });
        for (const Fold& fold : folds) fold_weights_.push_back(fold_weights(formulation, fold.training_rows));
        bool was_rounded = false;
        set.with_rounded_rows(*backend_, kernel, formulation, [&](const TrainingRows& rows, double tolerance) {
            // Float32 steps would only move a solution that float64 has finished.
            if (!checkpoint.is_on() || !checkpoint.state().contains(finished_mark)) {
                machines_ = solve_rounded(rows, {&formulation.weights, 1},
                                          {"training", chunking_, &checkpoint, nullptr, tolerance});
            }
            was_rounded = true;
            if (!folds.empty())
                folds_ = solve_rounded(rows, fold_weights_, {"calibrating", chunking_, nullptr, nullptr, tolerance});
        });
        MachineTable table(formulation);
        bool solved = false;
        const DType dtype = set.with_rows(*backend_, kernel, formulation, [&](const TrainingRows& rows) {
            if (std::exchange(solved, true)) table.clear();
            const double amplitude = solve(rows, table, checkpoint);
            if (!folds.empty()) hold_out(rows, held_out.emplace(formulation));
            return amplitude;
        });
        summary.converged = summary.violation <= formulation.options.tolerance;
        if (was_rounded && summary.converged && checkpoint.is_on()) checkpoint.save({{finished_mark, {1.0}}});
        summary.device = backend_->name();
        support = set.support(*backend_, kernel, keep_nonzero(table.view()), dtype);
        if (!context_.communicator->is_alone()) join_ranks(dtype);
    }

    std::vector<double> only_coefficients() const {
        const auto* values = static_cast<const double*>(coefficients.view().data());
        return {values, values + coefficients.cols()};
    }

    Support support;
    std::vector<Index> support_counts;  ///< Per segment.
    Matrix coefficients;
    std::vector<double> intercepts;
    FitSummary summary;
    std::optional<MachineTable> held_out;

private:
    /// The terms of the problems hold every option that shapes the solution, and the targets and weights.
    void describe(Fingerprint& fit, const TrainingSet& set, const std::optional<Kernel>& kernel) const {
        set.add_to(fit.add_array("svm"), *backend_);
        fit.add_array(kernel ? kernel->to_string() : "").add_array(formulation_.order);
        fit.add(formulation_.options.groups, formulation_.options.tolerance);
        for (Index machine = 0; const auto& [a, b] : formulation_.machines) {
            const Index count = formulation_.segments[a].count + formulation_.segments[b].count;
            std::vector<double> terms(3 * count);
            const std::span all(terms);
            formulation_.describe(machine++, formulation_.weights,
                                  {all.first(count), all.subspan(count, count), all.last(count)});
            fit.add_array(terms);
        }
    }

    static DualStart start_of(const SolvedWave& wave, std::span<const double> beta, std::size_t i) {
        const auto of_problem = beta.subspan(wave.layouts[i].offset, wave.layouts[i].variables());
        return {{of_problem.begin(), of_problem.end()}, wave.solutions[i].steps};
    }

    /// Every machine under each of the weights.
    Float32Solutions solve_rounded(const TrainingRows& rows, std::span<const std::vector<double>> weights,
                                   const SolvePlan& plan) const {
        Float32Solutions solved;
        FoldProblems problems(formulation_, weights, [&](const SolvedWave& wave) {
            const std::vector<double> beta = wave.download(wave.batch.coefficients);
            for (std::size_t i = 0; i < wave.problems.size(); ++i)
                solved.starts[wave.problems[i]] = start_of(wave, beta, i);
        });
        solve_machines(context_, rows, formulation_, problems, plan);
        const double tolerance = formulation_.options.tolerance;
        solved.meet_tolerance = plan.tolerance <= tolerance && !swamps_float32(problems.largest_amplitude(), tolerance);
        return solved;
    }

    double solve(const TrainingRows& rows, MachineTable& table, Checkpoint& checkpoint) {
        const std::size_t machines = formulation_.machines.size();
        const bool nu = formulation_.options.groups == 2;
        intercepts.resize(machines);
        summary = {std::vector<double>(machines), std::vector<Index>(machines), std::vector<double>(nu ? machines : 0)};
        const Float32Solutions earlier = std::exchange(machines_, {});
        const auto take = [&](const SolvedWave& wave) {
            const std::vector<double> beta = wave.download(wave.batch.coefficients);
            for (std::size_t i = 0; i < wave.problems.size(); ++i) {
                const DualLayout& layout = wave.layouts[i];
                const DualSolution& solution = wave.solutions[i];
                const double scale = formulation_.scale(solution);
                for (int v = 0; v < layout.variables(); ++v) {
                    const double coefficient = beta[layout.offset + v];
                    if (coefficient != 0)
                        table.at(layout.segments, layout.side(v), layout.row(v)) += scale * coefficient;
                }
                const Index machine = wave.problems[i];
                if (swamps_float32(solution.amplitude / solution.unit, formulation_.options.tolerance))
                    machines_.starts[machine] = start_of(wave, beta, i);
                intercepts[machine] = scale * solution.intercept();
                summary.objectives[machine] = scale * scale * solution.objective;
                summary.iterations[machine] = solution.steps;
                if (nu) summary.equivalents[machine] = formulation_.equivalent(solution);
                summary.violation = std::max(summary.violation, solution.violation);
            }
        };
        FoldProblems problems(formulation_, {&formulation_.weights, 1}, take);
        solve_machines(context_, rows, formulation_, problems,
                       {earlier.meet_tolerance ? "checking" : "training", chunking_, &checkpoint, &earlier});
        return problems.largest_amplitude();
    }

    void hold_out(const TrainingRows& rows, MachineTable& decisions) const {
        const auto take = [&](const SolvedWave& wave) {
            const std::vector<double> linear = wave.download(wave.batch.linear);
            const std::vector<double> gradient = wave.download(wave.batch.gradient);
            for (std::size_t i = 0; i < wave.problems.size(); ++i) {
                const DualLayout& layout = wave.layouts[i];
                const std::vector<double>& weights = fold_weights_[wave.problems[i] / formulation_.machines.size()];
                const double scale = formulation_.scale(wave.solutions[i]);
                for (int v = 0; v < layout.distinct_rows(); ++v) {
                    if (weights[layout.row(v)] > 0) continue;
                    decisions.at(layout.segments, layout.side(v), layout.row(v)) =
                        scale *
                        (linear[layout.offset + v] - gradient[layout.offset + v] + wave.solutions[i].intercept());
                }
            }
        };
        FoldProblems problems(formulation_, fold_weights_, take);
        solve_machines(context_, rows, formulation_, problems, {"calibrating", chunking_, nullptr, &folds_});
    }

    /// Cuts the table down to the rows that have a coefficient in some machine, and returns their given numbers.
    std::vector<Index> keep_nonzero(MatrixView table) {
        std::vector<char> supports(table.cols());
        for (Index other = 0; other < table.rows(); ++other) {
            for (Index row = 0; row < table.cols(); ++row) {
                if (table.at<double>(other, row) != 0) supports[row] = 1;
            }
        }
        std::vector<Index> kept;
        for (const Range rows : formulation_.segments) {
            const Index before = std::ssize(kept);
            for (Index row = rows.first; row < rows.end(); ++row) {
                if (supports[row] != 0) kept.push_back(row);
            }
            support_counts.push_back(std::ssize(kept) - before);
        }
        coefficients = Matrix(DType::float64, table.rows(), std::ssize(kept));
        for (Index other = 0; other < table.rows(); ++other) {
            for (Index i = 0; i < std::ssize(kept); ++i) {
                coefficients.mutable_view().at<double>(other, i) = table.at<double>(other, kept[i]);
            }
        }
        for (Index& row : kept) row = formulation_.order[row];
        return kept;
    }

    /// `support` has the vectors of one rank after another. This brings in their coefficients, and groups both by
    /// segment.
    void join_ranks(DType dtype) {
        const Communicator& ranks = *context_.communicator;
        const std::vector<Index> counts = ranks.gather(support_counts);
        std::vector<Index> firsts(counts.size());
        std::exclusive_scan(counts.begin(), counts.end(), firsts.begin(), Index{0});
        std::vector<Index> order;
        for (std::size_t segment = 0; segment < support_counts.size(); ++segment) {
            const Index before = std::ssize(order);
            for (std::size_t run = segment; run < counts.size(); run += support_counts.size()) {
                for (Index i = 0; i < counts[run]; ++i) order.push_back(firsts[run] + i);
            }
            support_counts[segment] = std::ssize(order) - before;
        }

        support.vectors = copy_rows(*backend_, view_of(support.vectors), order, dtype);
        const std::vector<Index> rows = support.rows;
        std::ranges::transform(order, support.rows.begin(), [&](Index i) { return rows[i]; });
        const Matrix local_table =
            std::exchange(coefficients, Matrix(DType::float64, coefficients.rows(), support.count()));
        for (Index other = 0; other < local_table.rows(); ++other) {
            const auto* first = static_cast<const double*>(local_table.view().row_range(other, 1).data());
            const std::vector<double> all = ranks.gather(std::span(first, local_table.cols()));
            for (Index i = 0; i < support.count(); ++i)
                coefficients.mutable_view().at<double>(other, i) = all[order[i]];
        }
    }

    const Context::Impl& context_;
    const Formulation& formulation_;
    std::shared_ptr<const Backend> backend_;
    std::optional<Chunking> chunking_;
    std::vector<std::vector<double>> fold_weights_;
    /// What float64 must finish: on all the rows, and on the folds.
    Float32Solutions machines_;
    Float32Solutions folds_;
};

/// The folds that one process would deal, cut down to this rank's training rows.
std::vector<Fold> local_folds(const Communicator& ranks, const TrainingSet& set, std::span<const Label> labels,
                              std::uint64_t seed) {
    const auto count = static_cast<int>(std::min<Index>(calibration_folds, set.shape().rows));
    std::vector<Fold> folds = make_stratified_folds(ranks.gather(labels), count, ranks.each(seed).front());
    const Range local_rows = set.shape().local;
    for (Fold& fold : folds) {
        std::vector<Index> rows;
        for (const Index row : fold.training_rows) {
            if (row >= local_rows.first && row < local_rows.end()) rows.push_back(row - local_rows.first);
        }
        fold = {std::move(rows), {}};
    }
    return folds;
}

void calibrate(const Formulation& svc, MachineTable& held_out, int threads, SvcParts& parts) {
    parts.sigmoid_slopes.resize(svc.machines.size());
    parts.sigmoid_offsets.resize(svc.machines.size());
    parallel_for(svc.ranks->is_alone() ? threads : 1, std::ssize(svc.machines), [&](Index machine) {
        std::array<std::vector<double>, 2> decisions;
        for (int side = 0; side < 2; ++side) {
            const Range rows = svc.segments[svc.machines[machine][side]];
            for (Index row = rows.first; row < rows.end(); ++row) {
                if (svc.weights[row] > 0) decisions[side].push_back(held_out.at(svc.machines[machine], side, row));
            }
        }
        const std::vector<double> positives = svc.ranks->gather(decisions[0]);
        const Sigmoid sigmoid = fit_sigmoid(positives, svc.ranks->gather(decisions[1]));
        parts.sigmoid_slopes[machine] = sigmoid.slope;
        parts.sigmoid_offsets[machine] = sigmoid.offset;
    });
}

}  // namespace

SvcModel train(const Context& context, const Samples& x, std::span<const Label> labels, const SvcOptions& options,
               std::span<const double> sample_weight) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        const TrainingSet set(ranks, x);
        const std::unique_ptr<Formulation> svc = classification(ranks, x.rows(), labels, options, sample_weight);
        std::vector<Fold> folds;
        if (options.probability) folds = local_folds(ranks, set, labels, options.seed);
        Fit done(attempt, set, *svc, options, folds);
        SvcParts parts{.support = std::move(done.support),
                       .classes = svc->classes,
                       .support_counts = std::move(done.support_counts),
                       .coefficients = done.coefficients,
                       .intercepts = std::move(done.intercepts),
                       .from_nu = options.nu.has_value(),
                       .summary = std::move(done.summary)};
        if (done.held_out) calibrate(*svc, *done.held_out, attempt.impl().options.threads, parts);
        return SvcModel(std::move(parts));
    });
}

SvrModel train(const Context& context, const Samples& x, std::span<const double> targets, const SvrOptions& options,
               std::span<const double> sample_weight) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        const TrainingSet set(ranks, x);
        const std::unique_ptr<Formulation> svr = regression(ranks, x.rows(), targets, options, sample_weight);
        std::vector<Fold> folds;
        if (options.probability) folds = local_folds(ranks, set, std::vector<Label>(x.rows()), options.seed);
        Fit done(attempt, set, *svr, options, folds);
        SvrParts parts{.support = std::move(done.support),
                       .coefficients = done.only_coefficients(),
                       .intercept = done.intercepts.front(),
                       .from_nu = options.nu.has_value(),
                       .summary = std::move(done.summary)};
        if (done.held_out) {
            std::vector<double> errors;
            for (Index row = 0; row < x.rows(); ++row) {
                if (svr->weights[row] > 0) errors.push_back(targets[row] - done.held_out->view()(0, row));
            }
            parts.laplace_scale = fit_laplace_scale(ranks.gather(errors));
        }
        return SvrModel(std::move(parts));
    });
}

OneClassModel train(const Context& context, const Samples& x, const OneClassOptions& options,
                    std::span<const double> sample_weight) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        const TrainingSet set(ranks, x);
        const std::unique_ptr<Formulation> one_class = novelty_detection(ranks, x.rows(), options, sample_weight);
        Fit done(attempt, set, *one_class, options, {});
        return OneClassModel(
            {std::move(done.support), done.only_coefficients(), done.intercepts.front(), std::move(done.summary)});
    });
}

}  // namespace mercer
