#pragma once

#include <optional>
#include <string_view>

#include "mercer/table.hpp"

namespace mercer::io {

struct FormattedNumber {
    double value = 0;
    std::string_view unit = {};  ///< A currency sign or a word. Empty if it had none.
    bool has_word = false;
};

/// A number as spreadsheets and locales write it: 1,234.5, 1.234,5, 1 234,5, 1'234.5 or 1,23,456, with a currency sign,
/// a unit such as kg, or a percent sign, which divides it by 100. It is negative as -5, −5, 5- or (5).
std::optional<FormattedNumber> parse_formatted_number(std::string_view text, DecimalMark mark);
/// With whichever mark reads it, the point first.
std::optional<FormattedNumber> parse_formatted_number(std::string_view text);

}  // namespace mercer::io
