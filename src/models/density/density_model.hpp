#pragma once

#include <string>

#include "mercer/density.hpp"

namespace mercer {

/// The public `fit`, for options that have been checked.
KernelDensityModel train(const Context& context, MatrixView x, const KernelDensityOptions& options,
                         std::span<const double> sample_weight);

/// Where `predict` runs for these rows.
std::string prediction_device(const Context& context, const KernelDensityModel& model, MatrixView x);

}  // namespace mercer
