#pragma once

#include <string>

#include "mercer/ranking.hpp"

namespace mercer {

/// The public `fit`, for options that have been checked.
RankerModel train(const Context& context, MatrixView x, std::span<const double> y, const RankerOptions& options,
                  std::span<const std::int64_t> qid);

/// Where a ranker's `predict` runs for these rows.
std::string scoring_device(const Context& context, MatrixView x);

}  // namespace mercer
