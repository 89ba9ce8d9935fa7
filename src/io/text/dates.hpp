#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>

namespace mercer::io {

/// Whether a column holds dates, which become days since 1970, and how it means 10.11.12.
enum class Dates : std::uint8_t { none, any_order, day_first, month_first, year_first, dotted_time };

/// What a cell stands for under each of `Dates::day_first` and those after it. NaN where it has no such reading.
using DateReadings = std::array<double, 4>;

constexpr std::size_t index_of(Dates order) {
    return order < Dates::day_first ? 0 : static_cast<std::size_t>(order) - 2;
}

inline bool is_date(const DateReadings& readings) {
    return std::ranges::any_of(readings, [](double days) { return !std::isnan(days); });
}

/// The days since 1970-01-01, in UTC if a zone is given. A time alone is its fraction of a day.
///
/// It takes 2024-03-01, 2024-03, 1.3.2024, 1 Mar 2024, 01-Mar-24, March 1, 2024 and their kin, each with a time such as
/// 12:30, 12.30.00, 1:05:09.5 PM or T12:30:00+01:00. Two-digit years run from 1969 to 2068. Before all those it tries
/// `format`, a pattern of Java's SimpleDateFormat, as ARFF declares it.
DateReadings read_date(std::string_view text, std::string_view format = {});

}  // namespace mercer::io
