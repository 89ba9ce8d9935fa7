#pragma once

#include <string>

#include "core/context_impl.hpp"
#include "mercer/network.hpp"

namespace mercer {

/// What `device="auto"` is told of a network's work. The GPU code for networks has not yet run on a card, so `auto`
/// keeps to the CPU unless the rows are on a GPU.
inline Workload net_workload(MatrixView x) { return {.space = x.space(), .prefers_cpu = true}; }

/// Where predicting these rows runs.
std::string prediction_device(const Context& context, const NetModel& model, MatrixView x);

}  // namespace mercer
