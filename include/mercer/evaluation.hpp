#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/estimator.hpp"
#include "mercer/folds.hpp"

// Scores, column importance and cross-validated search, for an estimator of any kind.

namespace mercer {

/// One score to judge by.
struct Scoring {
    /// One of `scoring_names`. Empty: the first of them.
    std::string name = {};
    /// The class, as the data writes it, that sensitivity, specificity, f1 and roc_auc set against the rest. Unset: the
    /// second of two, or else each in turn, for their mean.
    std::optional<std::string> positive = {};
};

std::vector<std::string> scoring_names(Task task);

/// Throws `ParameterError` unless the task has such a score.
void check_scoring(Task task, const Scoring& scoring);

/// What `mercer score` prints: each score of the task that the model's answers allow, and the one that `scoring` names.
/// The table is as `predict` takes it, with a target if the task needs one.
Record score(const Context& context, const Estimator& estimator, const Table& table, const Scoring& scoring = {});

struct ImportanceOptions {
    Scoring scoring = {};
    Index repeats = 5;
    std::uint64_t seed = 0;
};

struct Importance {
    std::string column;
    double mean = 0;       ///< How much worse the score gets when the column is shuffled.
    double deviation = 0;  ///< Over the repeats.
};

/// Breiman's permutation importance of each column of the file, the largest first. The features of a text column are
/// shuffled together.
std::vector<Importance> permutation_importance(const Context& context, const Estimator& estimator, const Table& table,
                                               const ImportanceOptions& options = {});

struct SearchOptions {
    /// A list of values for each parameter to try. An SVM adds lists for `C` and `gamma` unless they are given.
    Record grid = {};
    /// Under the default score, a row counts by its sample weight times its class weight. Under a named one, or if
    /// `class_weight` is searched, it counts by its sample weight.
    Scoring scoring = {};
    int fold_count = 5;
    /// Shuffles the rows before they are dealt: by query if there are queries, or with the classes in proportion.
    std::optional<std::uint64_t> seed = {};
    /// In place of those. They number the rows of one rank after another.
    std::vector<Fold> folds = {};
    bool keep_predictions = false;
};

struct SearchResult {
    /// The searched parameters of each point. The one whose name sorts last varies fastest, as in scikit-learn.
    std::vector<Parameters> points;
    std::string scoring;  ///< The name of the score, with "weighted_" before it if the rows count differently.
    Matrix scores;        ///< A row for each point and a column for each fold. NaN where a fit failed.
    /// For each point: the mean of that score over the folds, and the unweighted means of the task's usual ones.
    std::vector<Record> means;
    Index best = 0;  ///< The first point in a tie.
    std::vector<Warning> warnings;
    /// With `keep_predictions`: for each point and fold that this rank worked on, those for the test rows.
    std::vector<std::vector<Predictions>> predictions;
};

/// Cross-validates every point of a grid, on top of `parameters`. An SVM solves all the folds and all the values of C
/// in one pass for each kernel. With a transport, every rank gets all the rows and takes a part of the fits.
SearchResult search(const Context& context, std::string_view kind, const Dataset& data, const Parameters& parameters,
                    const SearchOptions& options);

}  // namespace mercer
