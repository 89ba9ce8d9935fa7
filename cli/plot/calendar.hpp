#pragma once

#include <string>
#include <vector>

namespace mercer::cli {

struct Moment {
    double days;  ///< Since 1970-01-01.
    std::string text;
};

/// A few round moments between two, such as the first days of months, as ISO 8601 writes them. Without `with_date`
/// they are times of day. There are none if the span is under a few seconds, or leaves the years 0 to 9999.
std::vector<Moment> round_moments(double first_day, double last_day, bool with_date);

}  // namespace mercer::cli
