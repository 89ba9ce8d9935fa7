// Cross-validation over a grid, for any kind.

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/checks.hpp"
#include "core/communicator.hpp"
#include "core/context_impl.hpp"
#include "core/host_copy.hpp"
#include "estimators/datasets.hpp"
#include "estimators/prediction.hpp"
#include "estimators/scores.hpp"
#include "estimators/trainer.hpp"
#include "models/folds.hpp"
#include "ops/pairs/block_ops.hpp"

namespace mercer {
namespace {

using namespace estimators;  // NOLINT(google-build-using-namespace): this file is that layer's public face.

constexpr double undefined = std::numeric_limits<double>::quiet_NaN();

Parameters joined(Parameters parameters, const Parameters& more) {
    parameters.update(more);
    return parameters;
}

/// Every combination, with the name that sorts last varying fastest.
std::vector<Parameters> points_of(const Record& grid) {
    constexpr std::size_t most_points = 1'000'000;
    std::vector<Field> axes(grid.begin(), grid.end());
    std::ranges::sort(axes, {}, &Field::name);
    std::vector<Parameters> points(1);
    for (const auto& [name, values] : axes) {
        if (!values.is<Value::List>() || values.list().empty()) refuse(name, "a list of the values to try", values);
        require(points.size() * values.list().size() <= most_points, "the grid has over {} points", most_points);
        std::vector<Parameters> longer;
        for (const Parameters& point : points) {
            for (const Value& value : values.list()) longer.push_back(joined(point, {{name, value}}));
        }
        points = std::move(longer);
    }
    return points;
}

Predictions rows_of(const Predictions& all, Range rows) {
    const auto part = [rows](const Matrix& matrix) {
        return matrix.cols() == 0 ? matrix : Matrix::copy_of(matrix.view().row_range(rows.first, rows.count));
    };
    Predictions some{.values = part(all.values), .decisions = part(all.decisions)};
    if (!all.labels.empty()) some.labels.assign(all.labels.begin() + rows.first, all.labels.begin() + rows.end());
    return some;
}

class Search {
public:
    Search(const Context& context, const KindInfo& kind, const Dataset& data, const Parameters& parameters,
           const SearchOptions& options)
        : context_(context),
          ranks_(*context.impl().communicator),
          kind_(kind),
          data_(data),
          parameters_(parameters),
          options_(options),
          scores_{chosen_score(kind.task, options.scoring)},
          truth_(pool(context, data, false).data),
          classes_(all_classes(ranks_, data.labels)),
          positive_(positive_class(data, classes_, options.scoring)),
          wanted_(scores_.front().outputs(std::ssize(classes_))) {
        require(kind.task != Task::outlier_detection || !truth_.labels.empty(),
                "a search needs a target of 1 for inliers and -1 for outliers");
        require(kind.task != Task::regression || data.y.cols() == 1, "a search takes one target, not {}",
                data.y.cols());
        for (const Score& score : scores_of(kind.task)) {
            if (score.is_in_every_search || score.name == scores_.front().name) scores_.push_back(score);
        }
        list_points();
        deal_folds();
        weigh_rows();
    }

    SearchResult run() {
        table_.assign(result_.points.size() * folds_.size() * scores_.size(), 0);
        answers_.resize(result_.points.size());
        if (options_.keep_predictions)
            result_.predictions.assign(result_.points.size(), std::vector<Predictions>(folds_.size()));
        if (const auto varying = trainers_.front()->one_pass_options(std::ssize(classes_), wanted_)) {
            solve_in_one_pass(*varying);
        } else {
            fit_every_fold();
        }
        summarize();
        return std::move(result_);
    }

private:
    void list_points() {
        std::vector<Parameters>& points = result_.points;
        for (const Parameters& chosen : points_of(options_.grid)) {
            const Parameters given = joined(parameters_, chosen);
            Record grid = make_trainer(kind_.name, given)->default_grid(context_, data_);
            for (const auto& [name, value] : given) {
                if (grid.contains(name)) grid.set(name, Value::List(1, value));
            }
            for (const Parameters& more : points_of(grid)) points.push_back(joined(chosen, more));
        }
        for (const Parameters& point : points)
            trainers_.push_back(make_trainer(kind_.name, joined(parameters_, point)));
        for (const Field& axis : options_.grid) {
            const auto is_used = [&](const auto& trainer) { return trainer->why_unused(axis.name, true).empty(); };
            if (std::ranges::none_of(trainers_, is_used))
                throw ParameterError(fmt::format("`{}` {}", axis.name, trainers_.front()->why_unused(axis.name, true)));
        }
    }

    void deal_folds() {
        const Index rows = ranks_.total(data_.x.rows());
        require(truth_.qid.empty() || std::ssize(truth_.qid) == rows, "some rows have a qid, and others none");
        require((truth_.labels.empty() || std::ssize(truth_.labels) == rows) &&
                    (truth_.y.cols() == 0 || truth_.y.rows() == rows) &&
                    (truth_.sample_weight.empty() || std::ssize(truth_.sample_weight) == rows),
                "each of the {} rows needs one target, and at most one weight", rows);
        require(!options_.folds.empty() || options_.fold_count <= rows,
                "the data cannot fill {} folds: that is more than its {} rows", options_.fold_count, rows);
        const std::optional<std::uint64_t> seed = ranks_.each(options_.seed).front();
        folds_ = !options_.folds.empty() ? options_.folds
                 : !truth_.qid.empty()   ? make_group_folds(truth_.qid, options_.fold_count, seed)
                 : truth_.labels.empty() ? make_folds(rows, options_.fold_count, seed)
                                         : make_stratified_folds(truth_.labels, options_.fold_count, seed);
        check_folds(folds_, rows);
    }

    void weigh_rows() {
        weights_ = truth_.sample_weight;
        // Scores under different class weights could not be compared.
        if (options_.scoring.name.empty() && !options_.grid.contains("class_weight")) {
            const std::map<Label, double> factors = trainers_.front()->class_weights(context_, data_);
            if (!factors.empty()) weights_.resize(truth_.labels.size(), 1);
            for (std::size_t row = 0; row < truth_.labels.size() && !factors.empty(); ++row) {
                if (const auto found = factors.find(truth_.labels[row]); found != factors.end())
                    weights_[row] *= found->second;
            }
        }
        result_.scoring = fmt::format("{}{}", weights_.empty() ? "" : "weighted_", scores_.front().name);
    }

    double& cell(std::size_t point, std::size_t fold, std::size_t score) {
        return table_[(point * folds_.size() + fold) * scores_.size() + score];
    }

    /// `estimator` is that of the fold, if there is one.
    void record(std::size_t point, std::size_t fold, Predictions found, const Estimator* estimator) {
        Dataset truth = targets_at(truth_, folds_[fold].test_rows);
        const Evaluation evaluation = estimator != nullptr
                                          ? evaluation_of(*estimator, truth, found, positive_)
                                          : Evaluation{truth, found, classes_, positive_, values_in(truth.y)};
        truth.sample_weight = values_at(weights_, folds_[fold].test_rows);
        const bool counts = truth.sample_weight.empty() || std::ranges::max(truth.sample_weight) > 0;
        cell(point, fold, 0) = counts ? scores_.front().of(evaluation) : 0;
        truth.sample_weight.clear();
        for (std::size_t score = 1; score < scores_.size(); ++score)
            cell(point, fold, score) = scores_[score].of(evaluation);
        answers_[point].insert(found.labels.begin(), found.labels.end());
        if (options_.keep_predictions) result_.predictions[point][fold] = std::move(found);
    }

    void add_warnings(const std::vector<Warning>& warnings) {
        // One of each cause will do, since later ones differ in their figures alone.
        for (const Warning& warning : warnings) {
            if (warning.cause == Warning::Cause::not_converged &&
                std::ranges::count(result_.warnings, warning.cause, &Warning::cause) == 0)
                result_.warnings.push_back(warning);
        }
    }

    /// The points that differ only in the `varying` options go to their trainer together.
    void solve_in_one_pass(const std::vector<std::string>& varying) {
        const OwnedDataset prepared = prepare(context_, kind_, data_);
        std::vector<Parameters> others = result_.points;
        for (Parameters& point : others) {
            for (const std::string& name : varying) point.erase(name);
        }
        for (auto first = others.begin(); first != others.end(); ++first) {
            if (std::find(others.begin(), first, *first) != first) continue;
            std::vector<std::size_t> members;
            std::vector<Trainer*> trainers;
            for (std::size_t point = 0; point < others.size(); ++point) {
                if (others[point] != *first) continue;
                members.push_back(point);
                trainers.push_back(trainers_[point].get());
            }
            const std::any no_extra;
            Fit fit{context_, prepared.data, no_extra};
            std::vector<Predictions> found = trainers.front()->cross_validate(fit, trainers, folds_);
            add_warnings(fit.warnings);
            for (std::size_t i = 0; i < members.size(); ++i) {
                unscale_target(encoding_of(fit), found[i]);
                Range slots;
                for (std::size_t fold = 0; fold < folds_.size(); ++fold) {
                    slots = {slots.end(), std::ssize(folds_[fold].test_rows)};
                    record(members[i], fold, rows_of(found[i], slots), nullptr);
                }
            }
        }
    }

    /// With a precomputed kernel, the columns are the training rows too.
    OwnedDataset subset(const Context& alone, const Dataset& all, std::span<const Index> rows, const Fold& fold,
                        bool is_pairwise) const {
        OwnedDataset some(targets_at(all, rows));
        some.adopt(estimators::copy_rows(alone, all.x, rows));
        if (!is_pairwise) return some;
        require(all.x.rows() == all.x.cols() && all.x.sparse() == nullptr,
                "a precomputed kernel must be a dense square matrix");
        const RowBundle columns = estimators::copy_rows(alone, transposed(some.data.x.values()), fold.training_rows);
        some.adopt(Matrix::copy_of(transposed(std::get<Matrix>(columns).view())));
        some.data.encoding.reset();
        return some;
    }

    /// Each rank takes a run of the fits. A point whose fit fails, as when a network diverges, gets no score.
    void fit_every_fold() {
        const OwnedDataset all = pool(context_, data_, true);
        const Context alone = context_.alone().impl().without_progress();
        const std::size_t points = result_.points.size();
        const Range tasks = ranks_.share_of(static_cast<Index>(points * folds_.size()));
        std::vector<double> failures(points);
        std::string failure;
        for (Index task = tasks.first; task < tasks.end(); ++task) {
            context_.impl().report("tuning",
                                   static_cast<double>(task - tasks.first) / static_cast<double>(tasks.count));
            const std::size_t point = task / folds_.size();
            const std::size_t fold = task % folds_.size();
            const auto rows = [&](std::span<const Index> list) {
                return subset(alone, all.data, list, folds_[fold],
                              trainers_[point]->is_pairwise() || data_.x.precomputed() != nullptr);
            };
            try {
                const Estimator estimator = fit(alone, kind_.name, rows(folds_[fold].training_rows).data,
                                                joined(parameters_, result_.points[point]));
                add_warnings(estimator.warnings());
                const OwnedDataset test = rows(folds_[fold].test_rows);
                Predictions found = predict_encoded(alone, estimator, test.data.x, wanted_);
                if (wanted_.decisions && found.decisions.cols() == 0 && !wanted_.probabilities)
                    found = predict_encoded(alone, estimator, test.data.x, {.probabilities = true});
                require_inputs(kind_, scores_.front(), found);
                record(point, fold, std::move(found), &estimator);
            } catch (const ParameterError&) {
                throw;
            } catch (const InvalidArgument& error) {
                failures[point] = 1;
                if (failure.empty())
                    failure =
                        fmt::format("{}{}", points == 1 ? "" : fmt::format("at {}: ", to_string(result_.points[point])),
                                    error.what());
            }
        }
        ranks_.sum(table_);
        ranks_.max(failures);
        failure = std::ranges::max(ranks_.each_text(failure));
        const auto failed = static_cast<std::size_t>(std::ranges::count(failures, 1.0));
        if (failed == points) throw InvalidArgument(failure);
        if (failed > 0)
            result_.warnings.push_back(
                {Warning::Cause::poor_fit,
                 fmt::format("{} of the {} points could not be fitted, such as {}", failed, points, failure)});
        for (std::size_t point = 0; point < points; ++point) {
            if (failures[point] > 0) std::fill_n(&cell(point, 0, 0), folds_.size() * scores_.size(), undefined);
        }
    }

    /// Over the folds in which it is defined.
    double mean(std::size_t point, std::size_t score) {
        double sum = 0;
        double count = 0;
        for (std::size_t fold = 0; fold < folds_.size(); ++fold) {
            if (std::isnan(cell(point, fold, score))) continue;
            sum += cell(point, fold, score);
            count += 1;
        }
        return count > 0 ? sum / count : undefined;
    }

    void summarize() {
        result_.scores = Matrix(DType::float64, std::ssize(result_.points), std::ssize(folds_));
        std::optional<double> best;
        for (Index point = 0; point < result_.scores.rows(); ++point) {
            for (Index fold = 0; fold < result_.scores.cols(); ++fold)
                result_.scores.mutable_view().at<double>(point, fold) = cell(point, fold, 0);
            Record& means = result_.means.emplace_back();
            for (std::size_t score = 0; score < scores_.size(); ++score)
                means.set(score == 0 ? result_.scoring : scores_[score].name, mean(point, score));
            const double merit = scores_.front().higher_is_better ? mean(point, 0) : -mean(point, 0);
            if (std::isnan(merit) || (best && merit <= *best)) continue;
            best = merit;
            result_.best = point;
        }
        require(best.has_value(), "{} is not defined for the test rows of any fold", scores_.front().name);
        const std::set<Label>& answers = answers_[result_.best];
        if (kind_.task == Task::classification &&
            all_classes(ranks_, std::vector(answers.begin(), answers.end())).size() == 1) {
            result_.warnings.push_back({Warning::Cause::poor_fit,
                                        "even the best point gave one class to every held-out row: scale the features "
                                        "with `normalize=standard`, or try `class_weight=balanced` or other values"});
        }
    }

    const Context& context_;
    const Communicator& ranks_;
    const KindInfo& kind_;
    const Dataset& data_;
    const Parameters& parameters_;
    const SearchOptions& options_;
    std::vector<Score> scores_;  ///< The one that chooses, which alone is weighted, and then those that are reported.
    Dataset truth_;              ///< Of all the ranks.
    std::vector<Label> classes_;
    std::optional<Label> positive_;
    Outputs wanted_;
    std::vector<Fold> folds_;
    std::vector<double> weights_;
    std::vector<std::unique_ptr<Trainer>> trainers_;  ///< For each point.
    std::vector<std::set<Label>> answers_;            ///< The labels that each point has given.
    std::vector<double> table_;
    SearchResult result_;
};

}  // namespace

SearchResult search(const Context& context, std::string_view kind, const Dataset& data, const Parameters& parameters,
                    const SearchOptions& options) {
    return context.impl().communicator->together(
        [&] { return Search(context, kind_named(kind), data, parameters, options).run(); });
}

}  // namespace mercer
