#pragma once

#include <optional>
#include <string_view>

#include "mercer/table.hpp"

namespace mercer::io {

struct FormattedNumber {
    double value = 0;
    std::string_view currency;  ///< Empty if it had none.
};

/// A number as spreadsheets and locales write it: 1,234.5, 1.234,5, 1 234,5, 1'234.5 or 1,23,456, with a currency sign,
/// or with a percent sign, which divides it by 100. It is negative as -5, −5, 5- or (5).
std::optional<FormattedNumber> parse_formatted_number(std::string_view text, DecimalMark mark);

}  // namespace mercer::io
