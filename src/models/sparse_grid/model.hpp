#pragma once

#include <string>

#include "mercer/sparse_grid.hpp"

namespace mercer {

/// Where predicting these rows runs.
std::string prediction_device(const Context& context, const SparseGridModel& model, MatrixView x);

/// Whether hats have given the model 0, as they do when every row has a feature at the edge of its range.
bool hats_missed_every_row(const SparseGridModel& model);

}  // namespace mercer
