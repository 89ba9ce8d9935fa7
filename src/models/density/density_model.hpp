#pragma once

#include <span>
#include <string>
#include <vector>

#include "mercer/density.hpp"

namespace mercer {

/// The public `fit`, for options that have been checked.
KernelDensityModel train(const Context& context, MatrixView x, const KernelDensityOptions& options,
                         std::span<const double> sample_weight);

/// For some training rows j, log Σ_{i ≠ j} weights_i k(x_j, x_i), where the kernel has a peak of 1.
std::vector<double> left_out_log_sums(const Context& context, const KernelDensityModel& model,
                                      std::span<const double> weights, std::span<const Index> rows);

/// Where `predict` runs for these rows.
std::string prediction_device(const Context& context, const KernelDensityModel& model, MatrixView x);

}  // namespace mercer
