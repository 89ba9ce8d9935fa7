#pragma once

#include <string>

#include "mercer/sparse_grid.hpp"

namespace mercer {

// The public `fit`, for options that have been checked.
SparseGridRegressorModel train(const Context& context, MatrixView x, std::span<const double> targets,
                               const SparseGridRegressorOptions& options, std::span<const double> sample_weight);
SparseGridClassifierModel train(const Context& context, MatrixView x, std::span<const Label> labels,
                                const SparseGridClassifierOptions& options, std::span<const double> sample_weight);

/// Where predicting these rows runs.
std::string prediction_device(const Context& context, const SparseGridModel& model, MatrixView x);

/// Whether hats have given the model 0, as they do when every row has a feature at the edge of its range.
bool hats_missed_every_row(const SparseGridModel& model);

}  // namespace mercer
