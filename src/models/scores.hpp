#pragma once

#include <span>
#include <vector>

#include "mercer/label.hpp"
#include "mercer/matrix.hpp"

// How well answers match the truth. Both lists have an entry for each row.

namespace mercer {

/// The weighted fraction of the answers that are right. Without weights, all rows count alike.
double accuracy(std::span<const Label> truth, std::span<const Label> answers, std::span<const double> weights = {});

double root_mean_squared_error(std::span<const double> truth, std::span<const double> answers);

/// 1 - Σ (truth - answer)² / Σ (truth - mean)². As in scikit-learn, a constant truth gives 1 if it is met and else 0.
double r_squared(std::span<const double> truth, std::span<const double> answers, std::span<const double> weights = {});

/// Pearson's correlation, squared, which LIBSVM reports. NaN if either list is constant.
double squared_correlation(std::span<const double> truth, std::span<const double> answers);

/// One class against the rest. A rate over no rows is NaN.
struct ClassRates {
    double sensitivity = 0;  ///< The share of its rows that are found.
    double specificity = 0;  ///< The share of the other rows that are not taken for it.
};

/// For each of `classes`, which ascend. A label outside them belongs to the rest.
std::vector<ClassRates> class_rates(std::span<const Label> classes, std::span<const Label> truth,
                                    std::span<const Label> answers);

/// Of those that are defined.
ClassRates mean_of(std::span<const ClassRates> rates);
/// Of two classes, the rates of the second. Of more, their mean.
ClassRates overall_rates(std::span<const ClassRates> rates);

/// Entry [i][j] counts the rows of classes[i] that got the answer classes[j].
std::vector<std::vector<Index>> confusion_matrix(std::span<const Label> classes, std::span<const Label> truth,
                                                 std::span<const Label> answers);

}  // namespace mercer
