#pragma once

#include <string>

#include "mercer/density.hpp"

namespace mercer {

/// The estimate of the first `count` features alone, whose kernel is as wide along each. For the Gaussian it is their
/// marginal density. It has no offset, threshold or tolerance.
KernelDensityModel leading_features(const KernelDensityModel& model, Index count);

/// Where `predict` runs for these rows.
std::string prediction_device(const Context& context, const KernelDensityModel& model, MatrixView x);

}  // namespace mercer
