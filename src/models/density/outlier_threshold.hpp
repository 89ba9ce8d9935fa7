#pragma once

#include <vector>

#include "mercer/density.hpp"

namespace mercer {

/// The log-density that the fraction `contamination` of new rows should lie below. A new row is not part of the
/// estimate, so each training row is judged by the density of the others. Every rank passes the same model.
double outlier_threshold(const Context& context, const KernelDensityModel& model, double contamination);

/// Which rows of `x`, on the host, lie below the model's threshold. A training row is judged by the others here too.
std::vector<bool> outliers_among(const Context& context, const KernelDensityModel& model, MatrixView x,
                                 MatrixView log_densities);

}  // namespace mercer
