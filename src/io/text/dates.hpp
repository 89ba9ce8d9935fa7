#pragma once

#include <optional>
#include <string_view>

#include "mercer/table.hpp"

namespace mercer::io {

/// From 1, for three or more lower-case letters that start an English month.
std::optional<int> month_named(std::string_view word);

/// The days since 1970-01-01, in UTC if a zone is given. A time alone is its share of a day.
///
/// It takes 2024-03-01, 2024-03, 1.3.2024, 1 Mar 2024, 01-Mar-24, March 1, 2024 and their kin, each with a time such as
/// 12:30, 1:05:09.5 PM or T12:30:00+01:00. `order` settles 01/03/2024 and 1.3.2024. Two-digit years run from 1969 to
/// 2068.
std::optional<double> parse_date(std::string_view text, DateOrder order);

}  // namespace mercer::io
