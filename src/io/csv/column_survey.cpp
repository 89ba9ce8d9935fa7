#include "io/csv/column_survey.hpp"

#include <bit>
#include <cmath>
#include <vector>

#include "io/text/formatted_numbers.hpp"

namespace mercer::io {

void ColumnSurvey::Sort::add(const Cell& cell) {
    if (count++ > 0) return;
    first = cell.text;
    line = cell.line;
}

void ColumnSurvey::look_at_plain_number(const Cell& cell) {
    ++numbers;
    if (is_zero_padded(cell.text) && cell.text.size() > padded.first.size())
        padded = {1, cell.line, std::string(cell.text)};
    if (cell.text.find('.') == std::string_view::npos) return;
    // One proof of the decimal point spares all later cells this look.
    const bool may_group =
        (only_mark[0] == 0 || only_mark[1] > 0) && parse_formatted_number(cell.text, DecimalMark::comma);
    may_group ? either_with_point.add(cell) : void(++only_mark[0]);
}

bool ColumnSurvey::look_as_number(const Cell& cell) {
    const std::optional<FormattedNumber> point = parse_formatted_number(cell.text, DecimalMark::point);
    const std::optional<FormattedNumber> comma = parse_formatted_number(cell.text, DecimalMark::comma);
    if (!point && !comma) return false;
    const FormattedNumber number = point.value_or(comma.value_or(FormattedNumber{}));
    if (unit.empty()) unit = number.unit;
    if (number.has_word && number.unit != unit) return false;
    if (number.has_word) with_word.add(cell);
    if (!number.unit.empty() && number.unit != unit) other_currency.add(cell);
    ++numbers;
    ++formatted;
    if (!point || !comma) {
        ++only_mark[point ? 0 : 1];
    } else if (point->value != comma->value) {
        (cell.text.find(',') != std::string_view::npos ? either_with_comma : either_with_point).add(cell);
    }
    return true;
}

bool ColumnSurvey::look_as_date(const Cell& cell, std::string_view format) {
    double least = infinity;
    double most = -infinity;
    for (std::size_t i = 0; const double days : read_date(cell.text, format)) {
        Reading& reading = readings[i++];
        if (std::isnan(days)) continue;
        reading = {reading.count + 1, std::min(reading.low, days), std::max(reading.high, days),
                   (std::rotl(reading.hash, 23) ^ std::bit_cast<std::uint64_t>(days)) * 0x9E3779B97F4A7C15};
        least = std::min(least, days);
        most = std::max(most, days);
    }
    if (least < most) either_order.add(cell);
    dates += least <= most ? 1 : 0;
    return least <= most;
}

std::optional<DecimalMark> ColumnSurvey::mark() const {
    if (only_mark[0] + only_mark[1] == 0) return std::nullopt;
    return only_mark[0] >= only_mark[1] ? DecimalMark::point : DecimalMark::comma;
}

bool ColumnSurvey::allows(Dates order) const {
    return order >= Dates::day_first &&
           readings[index_of(order)].count == std::ranges::max(readings, {}, &Reading::count).count;
}

std::optional<Dates> ColumnSurvey::order(Dates hint) const {
    const auto span = [&](Dates order) { return readings[index_of(order)].high - readings[index_of(order)].low; };
    const char mark =
        either_order.first[std::min(either_order.first.find_first_not_of("0123456789"), either_order.first.size())];
    std::vector<Dates> likely;
    if (allows(Dates::day_first)) likely.push_back(Dates::day_first);
    if (allows(Dates::month_first) && (likely.empty() || mark != '.')) likely.push_back(Dates::month_first);
    // Days that are taken for years spread over decades. Where the spans are alike, only dashes suggest the year first.
    const double leeway = mark == '-' ? 366 : -366;
    if (allows(Dates::year_first) && (likely.empty() || span(Dates::year_first) < span(likely.front()) + leeway))
        likely.push_back(Dates::year_first);
    if (likely.empty()) return Dates::dotted_time;
    if (std::ranges::count(likely, hint) > 0) return hint;
    const auto agrees = [&](Dates other) {
        return readings[index_of(other)].hash == readings[index_of(likely.front())].hash;
    };
    if (!std::ranges::all_of(likely, agrees)) return std::nullopt;
    return likely.size() > 1 ? Dates::any_order : likely.front();
}

}  // namespace mercer::io
