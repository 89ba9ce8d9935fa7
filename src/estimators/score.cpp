// All the scores of an estimator on one table.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/context_impl.hpp"
#include "core/elements.hpp"
#include "estimators/datasets.hpp"
#include "estimators/model.hpp"
#include "estimators/prediction.hpp"
#include "estimators/scores.hpp"
#include "io/text/text.hpp"
#include "mercer/metrics.hpp"

namespace mercer {
namespace {

using namespace estimators;  // NOLINT(google-build-using-namespace): this file is that layer's public face.

void warn(const Context& context, const std::string& message) {
    if (context.impl().options.on_warning) context.impl().options.on_warning(message);
}

void warn_of_unknown_classes(const Context& context, const Table& table, const Dataset& truth,
                             std::span<const Label> known) {
    const auto is_unknown = [known](Label label) { return !std::ranges::binary_search(known, label); };
    const auto first = std::ranges::find_if(truth.labels, is_unknown);
    if (first == truth.labels.end()) return;
    warn(context, fmt::format("{}:{}: a label that training never saw, such as {}, counts as wrong ({})", table.source,
                              table.lines.at(first - truth.labels.begin()), io::quote(name_of(truth, *first)),
                              io::count_of(std::ranges::count_if(truth.labels, is_unknown), "row")));
}

/// Of the band that should hold 95% of the targets, in deviations.
constexpr double half_width = 1.959964;
constexpr double rough_deviation_tol = 0.1;

/// Finds the deviations to 1% for the rows so near the band's edge that rough ones may put them on the wrong side.
void refine_at_the_edge(const Context& context, const Estimator& estimator, const Samples& x, std::span<const double> y,
                        Predictions& found) {
    std::vector<Index> near;
    for (Index i = 0; i < found.deviations.rows(); ++i) {
        const double miss = std::abs(y[i] - found.values(i, 0));
        if (std::abs(half_width * found.deviations(i, 0) - miss) <= rough_deviation_tol * miss) near.push_back(i);
    }
    if (near.empty()) return;
    OwnedDataset part({.x = x});
    part.adopt(copy_rows(context, x, near));
    const Matrix fine =
        predict_encoded(context, estimator, part.data.x, {.deviations = true, .deviation_tol = 0.01}).deviations;
    for (Index i = 0; i < fine.rows(); ++i) set_element(found.deviations.mutable_view(), near[i], 0, fine(i, 0));
}

/// The fraction of the targets within the band.
double coverage(const Evaluation& e) {
    Index covered = 0;
    for (Index i = 0; i < std::ssize(e.y); ++i)
        covered += std::abs(e.y[i] - e.found.values(i, 0)) <= half_width * e.found.deviations(i, 0) ? 1 : 0;
    return static_cast<double>(covered) / static_cast<double>(e.y.size());
}

/// What is no single number, or no score to choose by.
void add_counts(Record& scores, const Estimator& estimator, const Evaluation& e) {
    constexpr std::size_t most_classes = 1000;
    const Task task = estimator.kind().task;
    const std::vector<Label>& labels = e.found.labels;
    if (e.found.deviations.cols() > 0) scores.set("coverage_95", coverage(e));
    if (task == Task::outlier_detection || (task == Task::density && !labels.empty()))
        scores.set("outliers", std::ranges::count(labels, -1));
    if (task == Task::classification && e.classes.size() <= most_classes) {
        scores.update({{"classes", estimator.summary()["classes"]},
                       {"confusion_matrix", confusion_matrix(e.classes, e.truth.labels, labels)}});
    } else if (task == Task::clustering) {
        std::vector<Index> sizes(estimator.summary()["clusters"].integer());
        for (const Label label : labels) ++sizes[label];
        scores.set("cluster_sizes", sizes);
    }
}

}  // namespace

Record score(const Context& context, const Estimator& estimator, const Table& table, const Scoring& scoring) {
    const Task task = estimator.kind().task;
    const Score chosen = chosen_score(task, scoring);
    const Dataset truth = truth_in(estimator, table);
    const std::span<const Label> classes = answer_classes(estimator);
    const std::optional<Label> positive = positive_class(truth, classes, scoring);
    if (task == Task::classification) warn_of_unknown_classes(context, table, truth, classes);

    // A decision for each of many classes is a pass of its own, which only a score that was asked for is worth.
    const Outputs wanted{.decisions = classes.size() == 2 || positive || chosen.needs == Score::Needs::class_scores,
                         .probabilities = true,
                         .deviations = estimator.impl().model->has_normal_intervals(),
                         .deviation_tol = rough_deviation_tol};
    const auto features = features_for(estimator, table);
    Predictions found = predict_encoded(context, estimator, features, wanted);
    require_inputs(estimator.kind(), chosen, found);
    const Evaluation evaluation = evaluation_of(estimator, truth, found, positive);
    if (wanted.deviations) refine_at_the_edge(context, estimator, features, evaluation.y, found);

    Record scores;
    if (task != Task::outlier_detection || !truth.labels.empty()) {
        if (positive || classes.size() == 2) scores.set("positive", estimator.name_of(positive.value_or(classes[1])));
        for (const Score& one : scores_of(task)) {
            const double value = one.of(evaluation);
            const bool is_optional = one.needs != Score::Needs::answers || one.name.starts_with("ndcg");
            if (!std::isnan(value) || !is_optional) scores.set(one.name, std::isnan(value) ? Value() : value);
        }
    }
    if (scores["mean_log_density"] == -infinity)
        warn(context, "some rows have the density 0; try a wider bandwidth, or the gaussian kernel");
    add_counts(scores, estimator, evaluation);
    return scores;
}

}  // namespace mercer
