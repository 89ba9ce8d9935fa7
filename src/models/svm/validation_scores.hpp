#pragma once

#include <span>
#include <vector>

#include "mercer/svm_validation.hpp"
#include "models/scores.hpp"

// What a search reports. Each function but the first gives the mean over the folds for each point of the grid.

namespace mercer {

/// From 1/16 to 16 times `scale_gamma`, by fours.
std::vector<double> default_gammas(const Context& context, const Samples& x);

std::vector<double> mean_scores(const Validation& validation);
std::vector<double> mean_rmse(const Validation& validation, std::span<const double> targets,
                              std::span<const Fold> folds);
/// Of `overall_rates`, over the folds in which they are defined.
std::vector<ClassRates> mean_rates(const Validation& validation, std::span<const Label> labels,
                                   std::span<const Fold> folds);

}  // namespace mercer
