#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "mercer/evaluation.hpp"

// The scores of each task, by name.

namespace mercer::estimators {

/// Predictions beside the truth.
struct Evaluation {
    const Dataset& truth;  ///< Its weights count. Its x is not used.
    const Predictions& found;
    std::span<const Label> classes = {};  ///< Those that the columns of `found` stand for.
    std::optional<Label> positive = {};
    std::vector<double> y = {};  ///< The target, as the model grades it.
};

struct Score {
    enum class Needs : std::uint8_t { answers, class_scores, probabilities };

    std::string_view name;
    Task task;
    double (*of)(const Evaluation&);  ///< NaN if the predictions or the truth leave it undefined.
    bool higher_is_better = true;
    Needs needs = Needs::answers;
    bool is_in_every_search = false;

    /// What to ask of a model with this many classes.
    Outputs outputs(Index classes) const;
};

/// The default comes first.
std::vector<Score> scores_of(Task task);
/// Throws `ParameterError` unless the task has it.
Score chosen_score(Task task, const Scoring& scoring);

/// Throws `InvalidArgument` if `scoring.positive` is none of the classes.
std::optional<Label> positive_class(const Dataset& data, std::span<const Label> classes, const Scoring& scoring);

/// The classes that a model's labels come from, ascending.
std::span<const Label> answer_classes(const Estimator& estimator);

Evaluation evaluation_of(const Estimator& estimator, const Dataset& truth, const Predictions& found,
                         std::optional<Label> positive);

/// Throws `ParameterError` if the score needs predictions that the model did not give.
void require_inputs(const KindInfo& kind, const Score& score, const Predictions& found);

/// Throws `FormatError` if there are `known` classes, which ascend, and no row has one.
void require_known_class(const Table& table, const Dataset& truth, std::span<const Label> known);

/// The table as the truth for an estimator, checked in that way.
Dataset truth_in(const Estimator& estimator, const Table& table);

}  // namespace mercer::estimators
