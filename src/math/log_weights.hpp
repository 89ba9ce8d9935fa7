#pragma once

#include "core/numeric.hpp"
#include "math/portable.hpp"

namespace mercer {

/// What a log-sum subtracts from its log-weights before they are rounded, given the largest. Weights that are to be
/// exponentiated are measured from it. Those that stay logarithms are only ever moved towards 0, so that one large
/// weight costs the others no digits.
MERCER_PORTABLE double log_weight_shift(double largest, bool stay_logarithms) {
    return largest == -infinity || (stay_logarithms && largest > 0) ? 0 : largest;
}

}  // namespace mercer
