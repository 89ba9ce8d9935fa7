#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/kernel.hpp"
#include "mercer/matrix.hpp"

// These read an option's value, and throw `UsageError`.

namespace mercer::cli {

double to_number(const std::string& text);
double to_positive(const std::string& text);
double to_not_negative(const std::string& text);
/// Above 0, and at most 1.
double to_share(const std::string& text);
/// The pieces between any of the separators, without blanks at their ends.
std::vector<std::string> split(std::string_view text, std::string_view separators);
/// Between commas.
std::vector<double> to_positives(const std::string& text);
Index to_integer(const std::string& text, Index least, Index most = std::numeric_limits<Index>::max());
/// Such as 512M or 4G, in powers of 1024.
Index to_bytes(const std::string& text);
/// The index of `text` in `names`.
std::size_t to_choice(const std::string& text, const std::vector<std::string>& names);
/// yes or no.
bool to_boolean(const std::string& text);
Kernel to_kernel_expression(const std::string& text);

}  // namespace mercer::cli
