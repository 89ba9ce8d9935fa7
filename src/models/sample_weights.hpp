#pragma once

#include <span>

#include "core/checks.hpp"
#include "core/numeric.hpp"

namespace mercer {

/// Throws `InvalidArgument` unless there is no weight, or one for each row that is finite and not negative.
inline void check_sample_weights(std::span<const double> weights, Index rows) {
    require(weights.empty() || std::ssize(weights) == rows, "X has {} rows, but there are {} sample weights", rows,
            weights.size());
    for (Index j = 0; j < std::ssize(weights); ++j) {
        require(weights[j] >= 0 && weights[j] < infinity,
                "sample_weight must be finite and not negative, but is {} at index {}", weights[j], j);
    }
}

}  // namespace mercer
