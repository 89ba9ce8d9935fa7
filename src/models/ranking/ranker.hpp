#pragma once

#include <string>

#include "mercer/ranking.hpp"

namespace mercer {

/// Where a ranker's `predict` runs for these rows.
std::string scoring_device(const Context& context, MatrixView x);

}  // namespace mercer
