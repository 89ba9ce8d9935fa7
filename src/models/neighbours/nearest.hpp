#pragma once

#include "mercer/nearest.hpp"

namespace mercer {

/// The public `fit`, for options that have been checked.
NearestNeighborsModel train(const Context& context, MatrixView x, const NearestNeighborsOptions& options);

}  // namespace mercer
