#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "mercer/svm_validation.hpp"
#include "models/scores.hpp"

// What a search reports.

namespace mercer {

/// From 1/16 to 16 times `scale_gamma`, by fours.
std::vector<double> default_gammas(const Context& context, const Samples& x);

template <class T>
std::vector<T> at_test_rows(const Fold& fold, std::span<const T> values) {
    std::vector<T> chosen(fold.test_rows.size());
    std::ranges::transform(fold.test_rows, chosen.begin(), [&](Index row) { return values[row]; });
    return chosen;
}

/// Whether a classifier at this point gave one class to every held-out row.
bool answers_one_class(const Validation& validation, Index point);

// The means over the folds, for each point of the grid. Only the first has weights.

std::vector<double> mean_scores(const Validation& validation);
std::vector<double> mean_accuracy(const Validation& validation, std::span<const Label> labels,
                                  std::span<const Fold> folds);
std::vector<double> mean_r_squared(const Validation& validation, std::span<const double> targets,
                                   std::span<const Fold> folds);
std::vector<double> mean_rmse(const Validation& validation, std::span<const double> targets,
                              std::span<const Fold> folds);
/// Of `overall_rates`, over the folds in which they are defined.
std::vector<ClassRates> mean_rates(const Validation& validation, std::span<const Label> labels,
                                   std::span<const Fold> folds);

}  // namespace mercer
