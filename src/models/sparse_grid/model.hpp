#pragma once

#include <string>

#include "mercer/sparse_grid.hpp"

namespace mercer {

/// Where predicting these rows runs.
std::string prediction_device(const Context& context, const SparseGridModel& model, MatrixView x);

}  // namespace mercer
