#pragma once

#include <cmath>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/matrix.hpp"

// What the text of one cell stands for.

namespace mercer::io {

inline constexpr double missing_value = std::numeric_limits<double>::quiet_NaN();

bool is_missing(std::string_view cell);

/// The index in `known` of each of `found`, or -1. Spreadsheets write true as TRUE and 07 as 7, so a word that is not
/// there matches the only one that differs from it just in case, or that is the same number.
std::vector<Index> translation(const std::vector<std::string>& found, const std::vector<std::string>& known);

/// Such as 2024-03-01, 1/3/24, 1 Mar 2024 or 12:30.
bool looks_like_date(std::string_view cell);

/// A number, a date, or a number as people dress it: 1,5 or 1 000 or $5 or 5% or 5.1 cm.
bool looks_like_quantity(std::string_view cell);

/// Whether `value` stays finite when stored as `dtype`.
inline bool fits(double value, DType dtype) {
    return std::abs(value) <=
           (dtype == DType::float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max());
}

/// A clause that says why `cell` gives no finite number, such as "'abc' is not a number".
std::string why_not_a_number(std::string_view cell);

}  // namespace mercer::io
