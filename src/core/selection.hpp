#pragma once

#include <span>

#include "mercer/matrix.hpp"

namespace mercer {

struct RankedValues {
    double value;
    double next;  ///< The one after it in order; the same for the last.
};

/// What would stand at index `rank` if the values, none of them NaN, were sorted. For long inputs this is several times
/// faster than `std::nth_element`, whose branches cannot be predicted.
RankedValues values_at_rank(std::span<const double> values, Index rank);

/// The value that `fraction` of them lie below, interpolated linearly between neighbours.
double quantile(std::span<const double> values, double fraction);

/// The smaller of the standard deviation and, unless it is 0, the interquartile range.
double robust_spread(std::span<const double> values);

}  // namespace mercer
