#pragma once

#include <map>
#include <span>
#include <vector>

#include "mercer/label.hpp"
#include "mercer/matrix.hpp"

// How well answers match the truth, as scikit-learn defines it. Every list has an entry for each row, and without
// weights all rows count alike. A score that its rows leave undefined is NaN. mercer/ranking.hpp has those of a
// ranking.

namespace mercer {

using Weights = std::span<const double>;

double accuracy(std::span<const Label> truth, std::span<const Label> answers, Weights weights = {});

/// One class against the rest.
struct ClassScores {
    double sensitivity = 0;  ///< The fraction of its rows that are found: the recall.
    double specificity = 0;  ///< The fraction of the other rows that are not taken for it.
    double f1 = 0;           ///< The harmonic mean of precision and recall.
};

/// For each of `classes`, which ascend. A label outside them belongs to the rest.
std::vector<ClassScores> class_scores(std::span<const Label> classes, std::span<const Label> truth,
                                      std::span<const Label> answers, Weights weights = {});

/// The mean sensitivity of the classes in `truth`.
double balanced_accuracy(std::span<const Label> truth, std::span<const Label> answers, Weights weights = {});

/// The chance that a row of the positive class scores above one of the rest. Ties count a half.
double roc_auc(std::span<const Label> truth, Label positive, std::span<const double> scores, Weights weights = {});

/// The mean of -ln(the probability of the true class), which is taken to be at least its type's epsilon.
/// `probabilities` has a column for each of `classes`, which ascend.
double log_loss(std::span<const Label> classes, std::span<const Label> truth, MatrixView probabilities,
                Weights weights = {});

/// Entry [i][j] counts the rows of classes[i] that got the answer classes[j].
std::vector<std::vector<Index>> confusion_matrix(std::span<const Label> classes, std::span<const Label> truth,
                                                 std::span<const Label> answers);

double mean_absolute_error(std::span<const double> truth, std::span<const double> answers, Weights weights = {});
double root_mean_squared_error(std::span<const double> truth, std::span<const double> answers, Weights weights = {});

/// 1 - Σ (truth - answer)² / Σ (truth - mean)². A constant truth gives 1 if it is met, and else 0.
double r_squared(std::span<const double> truth, std::span<const double> answers, Weights weights = {});

/// Pearson's correlation, squared, which LIBSVM reports.
double squared_correlation(std::span<const double> truth, std::span<const double> answers);

/// For `class_weight`: rows / (classes × rows of the class), under which every class counts alike.
std::map<Label, double> balanced_weights(std::span<const Label> labels);

}  // namespace mercer
