#pragma once

#include <limits>
#include <string>

#include "mercer/matrix.hpp"

// These read the value of one of LIBSVM's flags, and throw `UsageError`.

namespace mercer::cli {

double to_number(const std::string& text);
double to_positive(const std::string& text);
double to_not_negative(const std::string& text);
/// Above 0, and at most 1.
double to_fraction(const std::string& text);
Index to_integer(const std::string& text, Index least, Index most = std::numeric_limits<Index>::max());
}  // namespace mercer::cli
