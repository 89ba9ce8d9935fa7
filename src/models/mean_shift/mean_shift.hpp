#pragma once

#include <span>
#include <string>
#include <string_view>

#include "mercer/mean_shift.hpp"

namespace mercer {

/// The public `fit`, for options that have been checked.
MeanShiftModel train(const Context& context, MatrixView x, const MeanShiftOptions& options);

/// Where `predict` runs for these rows.
std::string prediction_device(const Context& context, const MeanShiftModel& model, MatrixView x);

}  // namespace mercer
