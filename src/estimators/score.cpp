// All the scores of an estimator on one table.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/context_impl.hpp"
#include "core/numeric.hpp"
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

/// The fraction of the targets within the band that should hold 95% of them. No deviation is less than the noise's, so
/// only the few rows that lie beyond its band need theirs.
double coverage(const Context& context, const Estimator& estimator, const Samples& x, const Evaluation& e) {
    constexpr double half_width = 1.959964;
    const auto miss = [&](Index row) { return std::abs(e.y[row] - e.found.values(row, 0)); };
    const double noise = estimator.summary()["noise_deviation"].number();
    std::vector<Index> far = numbers_in({0, std::ssize(e.y)});
    std::erase_if(far, [&](Index row) { return miss(row) <= half_width * noise; });
    if (far.empty()) return 1;
    OwnedDataset part({.x = x});
    part.adopt(copy_rows(context, x, far));
    const Matrix deviations =
        predict_encoded(context, estimator, part.data.x, {.deviations = true, .deviation_tol = 0.01}).deviations;
    Index covered = std::ssize(e.y) - std::ssize(far);
    for (Index i = 0; i < deviations.rows(); ++i) covered += miss(far[i]) <= half_width * deviations(i, 0) ? 1 : 0;
    return static_cast<double>(covered) / static_cast<double>(e.y.size());
}

/// What is no single number, or no score to choose by.
void add_counts(Record& scores, const Estimator& estimator, const Evaluation& e) {
    constexpr std::size_t most_classes = 1000;
    const Task task = estimator.kind().task;
    const std::vector<Label>& labels = e.found.labels;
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
                         .probabilities = true};
    const Samples features = features_for(estimator, table);
    const Predictions found = predict_encoded(context, estimator, features, wanted);
    require_inputs(estimator.kind(), chosen, found);
    const Evaluation evaluation = evaluation_of(estimator, truth, found, positive);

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
    if (estimator.impl().model->has_normal_intervals())
        scores.set("coverage_95", coverage(context, estimator, features, evaluation));
    add_counts(scores, estimator, evaluation);
    return scores;
}

}  // namespace mercer
