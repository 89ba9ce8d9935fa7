#pragma once

#include "plot/models.hpp"

namespace mercer::cli {

/// For two features, maps of the mean and the deviation. Otherwise the mean and its 95% band along the first feature,
/// with any others at their means.
std::string plot_gaussian_process(const Context& context, const Estimator& estimator, const PlottedRows& rows);

}  // namespace mercer::cli
