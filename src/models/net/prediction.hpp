#pragma once

#include <string>

#include "mercer/network.hpp"

namespace mercer {

/// Where predicting these rows runs.
std::string prediction_device(const Context& context, const NetModel& model, const Samples& x);

}  // namespace mercer
