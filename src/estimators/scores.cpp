#include "estimators/scores.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/checks.hpp"
#include "estimators/datasets.hpp"
#include "estimators/model.hpp"
#include "estimators/prediction.hpp"
#include "io/text/text.hpp"
#include "mercer/metrics.hpp"
#include "mercer/ranking.hpp"

namespace mercer::estimators {
namespace {

using Of = const Evaluation&;

constexpr double undefined = std::numeric_limits<double>::quiet_NaN();

/// score(place) of the positive class, or else its mean over the classes for which it is defined.
template <class Function>
double over_classes(Of e, const Function& score) {
    const std::optional<Label> positive = e.classes.size() == 2 ? e.positive.value_or(e.classes[1]) : e.positive;
    double sum = 0;
    double count = 0;
    for (Index place = 0; place < std::ssize(e.classes); ++place) {
        const double value = positive.value_or(e.classes[place]) == e.classes[place] ? score(place) : undefined;
        if (std::isnan(value)) continue;
        sum += value;
        count += 1;
    }
    return count > 0 ? sum / count : undefined;
}

template <double ClassScores::* Member>
double class_score(Of e) {
    const std::vector<ClassScores> scores =
        class_scores(e.classes, e.truth.labels, e.found.labels, e.truth.sample_weight);
    return over_classes(e, [&](Index place) { return scores[place].*Member; });
}

/// As scikit-learn's scorers: by the decisions for two classes, and by the probabilities for more, if there are both.
double area_under_roc(Of e) {
    const bool by_decisions = e.found.decisions.cols() == 1 || e.found.probabilities.cols() == 0;
    const Matrix& table = by_decisions ? e.found.decisions : e.found.probabilities;
    if (table.cols() == 0) return undefined;
    return over_classes(e, [&](Index place) {
        std::vector<double> scores = values_in(table, table.cols() == 1 ? 0 : place);
        if (table.cols() == 1 && place == 0) std::ranges::transform(scores, scores.begin(), std::negate());
        return roc_auc(e.truth.labels, e.classes[place], scores, e.truth.sample_weight);
    });
}

template <double (*Function)(std::span<const Label>, std::span<const Label>, Weights)>
double of_labels(Of e) {
    return Function(e.truth.labels, e.found.labels, e.truth.sample_weight);
}

template <double (*Function)(std::span<const double>, std::span<const double>, Weights)>
double of_values(Of e) {
    return Function(e.y, values_in(e.found.values), e.truth.sample_weight);
}

template <Index Depth>
double ndcg_at(Of e) {
    return std::ranges::min(e.y) < 0 ? undefined : ndcg(e.y, values_in(e.found.values), e.truth.qid, Depth);
}

/// The weighted mean of term(row).
template <class Term>
double mean_of(Of e, const Term& term) {
    double sum = 0;
    double total = 0;
    for (Index row = 0; row < e.found.values.rows(); ++row) {
        const double weight = e.truth.sample_weight.empty() ? 1 : e.truth.sample_weight[row];
        sum += weight > 0 ? weight * term(row) : 0;
        total += weight;
    }
    return sum / total;
}

double mean_value(Of e) {
    return mean_of(e, [&](Index row) { return e.found.values(row, 0); });
}

/// The simplified silhouette: 1 - (the distance to the nearest centre) / (that to the next).
double simplified_silhouette(Of e) {
    return mean_of(e, [&](Index row) {
        const double next = e.found.values(row, 1);
        return next > 0 && next < infinity ? 1 - e.found.values(row, 0) / next : 0;
    });
}

double cross_entropy(Of e) {
    return e.found.probabilities.cols() == 0
               ? undefined
               : log_loss(e.classes, e.truth.labels, e.found.probabilities, e.truth.sample_weight);
}

using enum Task;
using Needs = Score::Needs;

const std::array all_scores = {
    Score{"accuracy", classification, of_labels<accuracy>, true, Needs::answers, true},
    Score{"balanced_accuracy", classification, of_labels<balanced_accuracy>},
    Score{"sensitivity", classification, class_score<&ClassScores::sensitivity>, true, Needs::answers, true},
    Score{"specificity", classification, class_score<&ClassScores::specificity>, true, Needs::answers, true},
    Score{"f1", classification, class_score<&ClassScores::f1>},
    Score{"roc_auc", classification, area_under_roc, true, Needs::class_scores},
    Score{"log_loss", classification, cross_entropy, false, Needs::probabilities},
    Score{"r2", regression, of_values<r_squared>, true, Needs::answers, true},
    Score{"rmse", regression, of_values<root_mean_squared_error>, false, Needs::answers, true},
    Score{"mae", regression, of_values<mean_absolute_error>, false},
    Score{"wmw", ranking, [](Of e) { return wmw(e.y, values_in(e.found.values), e.truth.qid); }},
    Score{"ndcg", ranking, ndcg_at<0>},
    Score{"ndcg_at_10", ranking, ndcg_at<10>},
    Score{"mean_log_density", density, mean_value},
    Score{"simplified_silhouette", clustering, simplified_silhouette},
    Score{"mean_distance", clustering, mean_value, false},
};

}  // namespace

Outputs Score::outputs(Index classes) const {
    return {.decisions = needs == Needs::class_scores,
            .probabilities = needs == Needs::probabilities || (needs == Needs::class_scores && classes > 2)};
}

std::vector<Score> scores_of(Task task) {
    std::vector<Score> scores;
    std::ranges::copy_if(all_scores, std::back_inserter(scores), [task](const Score& score) {
        // An outlier detector is scored as a classifier of -1 and 1.
        return task == outlier_detection ? score.task == classification && score.needs != Needs::probabilities
                                         : score.task == task;
    });
    return scores;
}

Score chosen_score(Task task, const Scoring& scoring) {
    if (scoring.positive && task != classification && task != outlier_detection)
        throw ParameterError("`positive` is for a model that answers with classes");
    const std::vector<std::string> names = scoring_names(task);
    if (names.empty()) throw ParameterError("this kind of model has no score: score a model of its output instead");
    const std::vector<std::string_view> views(names.begin(), names.end());
    return scores_of(task)[scoring.name.empty() ? 0 : to_choice("scoring", scoring.name, views)];
}

std::optional<Label> positive_class(const Dataset& data, std::span<const Label> classes, const Scoring& scoring) {
    if (!scoring.positive) return std::nullopt;
    if (const std::optional<Label> found = find_class(data, classes, *scoring.positive)) return found;
    throw InvalidArgument(fmt::format("the positive class is given as {}, but {}", io::quote(*scoring.positive),
                                      known_classes(data, classes, *scoring.positive)));
}

std::span<const Label> answer_classes(const Estimator& estimator) {
    static constexpr std::array<Label, 2> signs = {-1, 1};
    return estimator.kind().task == outlier_detection ? signs : estimator.classes();
}

Evaluation evaluation_of(const Estimator& estimator, const Dataset& truth, const Predictions& found,
                         std::optional<Label> positive) {
    return {truth, found, answer_classes(estimator), positive, estimator.impl().model->graded(values_in(truth.y))};
}

void require_inputs(const KindInfo& kind, const Score& score, const Predictions& found) {
    const bool lacks_decisions = score.needs == Needs::class_scores && found.decisions.cols() == 0;
    require_outputs(kind, found, {.probabilities = score.needs == Needs::probabilities || lacks_decisions});
}

void require_known_class(const Table& table, const Dataset& truth, std::span<const Label> known) {
    if (known.empty() ||
        std::ranges::any_of(truth.labels, [known](Label label) { return std::ranges::binary_search(known, label); }))
        return;
    throw FormatError(fmt::format(
        "{}: none of its labels is known to the model, so there is no score: it has {}, and the model has {}",
        table.source, some_labels(truth, truth.labels), some_labels(truth, known)));
}

Dataset truth_in(const Estimator& estimator, const Table& table) {
    const Index targets = estimator.impl().model->signature().targets;
    require(targets == 1, "the model has {} targets, and a table has one", targets);
    require(table.rows() > 0, "{}: there is no row to score", table.source);
    Dataset truth = dataset_of(table, estimator.kind().task);
    require_known_class(table, truth, estimator.classes());
    return truth;
}

}  // namespace mercer::estimators

namespace mercer {

std::vector<std::string> scoring_names(Task task) {
    std::vector<std::string> names;
    for (const estimators::Score& score : estimators::scores_of(task)) names.emplace_back(score.name);
    return names;
}

void check_scoring(Task task, const Scoring& scoring) { estimators::chosen_score(task, scoring); }

}  // namespace mercer
