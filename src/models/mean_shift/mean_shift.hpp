#pragma once

#include <span>
#include <string>
#include <string_view>

#include "mercer/mean_shift.hpp"

namespace mercer {

MeanShiftKernel parse_mean_shift_kernel(std::string_view name);
std::string_view name_of(MeanShiftKernel kernel);

/// From host rows to the centres that `predict` gave them.
double mean_distance(const MeanShiftModel& model, MatrixView x, std::span<const Index> labels);

/// Where `predict` runs for these rows.
std::string prediction_device(const Context& context, const MeanShiftModel& model, MatrixView x);

}  // namespace mercer
