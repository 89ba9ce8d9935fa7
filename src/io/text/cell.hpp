#pragma once

#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/matrix.hpp"

// What the text of one cell stands for.

namespace mercer::io {

inline constexpr double missing_value = std::numeric_limits<double>::quiet_NaN();

/// What stands for a missing cell. An empty one always does, and a mark that is a number matches however it is written.
class MissingMarks {
public:
    /// Unset: NA, ?, nan and the like.
    explicit MissingMarks(const std::optional<std::vector<std::string>>& marks);

    bool contains(std::string_view cell) const;
    const std::vector<double>& numbers() const { return numbers_; }

private:
    std::vector<std::string> words_ = {"?",   "NA",  "N/A",  "n/a",  "#N/A", "<NA>", "nan",
                                       "NaN", "NAN", "-nan", "-NaN", "null", "NULL"};
    std::vector<double> numbers_;
};

/// Such as 2024-03-01, 1/3/24, 1 Mar 2024 or 12:30, whether or not there is such a day.
bool looks_like_date(std::string_view cell);

/// A number, a date, or a formatted number: 1,5 or 1 000 or $5 or 5% or 5.1 cm, but not 3rd.
bool looks_like_quantity(std::string_view cell);

/// Whether `value` stays finite when stored as `dtype`.
inline bool fits(double value, DType dtype) {
    return std::abs(value) <=
           (dtype == DType::float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max());
}

/// A clause that says why `cell` gives no finite number, such as "'abc' is not a number".
std::string why_not_a_number(std::string_view cell);

}  // namespace mercer::io
