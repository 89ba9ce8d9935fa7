#include "io/csv/column_survey.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/text/cell.hpp"
#include "io/text/dates.hpp"
#include "io/text/formatted_numbers.hpp"
#include "io/text/text.hpp"

namespace mercer::io {
namespace {

/// The one of two choices that has votes while the other has none.
template <class Choice>
std::optional<Choice> unopposed(std::span<const ColumnSurvey* const> columns,
                                std::array<Index, 2> ColumnSurvey::* votes) {
    const auto any = [&](int choice) {
        return std::ranges::any_of(columns, [&](const ColumnSurvey* column) { return (column->*votes)[choice] > 0; });
    };
    return any(0) != any(1) ? std::optional(static_cast<Choice>(any(0) ? 0 : 1)) : std::nullopt;
}

template <class Choice>
std::optional<Choice> majority(const std::array<Index, 2>& votes, std::optional<Choice> otherwise) {
    return votes[0] + votes[1] > 0 ? static_cast<Choice>(votes[0] >= votes[1] ? 0 : 1) : otherwise;
}

}  // namespace

std::optional<double> CellStyle::read(std::string_view cell) const {
    if (dates) return parse_date(cell, order);
    const std::optional<FormattedNumber> number = parse_formatted_number(cell, decimal);
    return number ? std::optional(number->value) : std::nullopt;
}

std::string CellStyle::why_not(std::string_view cell) const {
    const CellStyle other{dates, decimal == DecimalMark::point ? DecimalMark::comma : DecimalMark::point,
                          order == DateOrder::day_first ? DateOrder::month_first : DateOrder::day_first};
    if (const std::optional<double> value = read(cell)) {
        return why_not_a_number(parse_number(cell) ? std::string(cell) : fmt::to_string(*value));
    }
    if (!other.read(cell)) return dates ? quote(cell) + " is not a date" : why_not_a_number(cell);
    return dates ? fmt::format("{} does not have the {} first, as is taken here", quote(cell),
                               order == DateOrder::day_first ? "day" : "month")
                 : fmt::format("{} is not a number with a decimal {}, as is taken here", quote(cell),
                               decimal == DecimalMark::point ? "point" : "comma");
}

void ColumnSurvey::Sort::add(std::string_view cell, Index own_line) {
    if (count++ > 0) return;
    first = cell;
    line = own_line;
}

double ColumnSurvey::look(std::string_view cell, Index line, DType dtype) {
    const std::optional<double> plain = parse_number(cell);
    if (plain && fits(*plain, dtype)) {
        ++numbers_;
        // One proof of the decimal point spares all later cells this look.
        if (only_mark_[0] == 0 && cell.find('.') != std::string_view::npos) {
            parse_formatted_number(cell, DecimalMark::comma) ? either_with_point_.add(cell, line)
                                                             : void(++only_mark_[0]);
        } else if (only_mark_[1] > 0 && cell.find('.') != std::string_view::npos) {
            ++only_mark_[0];
        }
        return *plain;
    }
    if (is_missing(cell)) return missing_value;
    const bool may_be_quantity = !plain && std::ranges::any_of(cell, is_digit);
    if (!may_be_quantity || !(look_as_number(cell, line) || look_as_date(cell, line))) words_.add(cell, line);
    return missing_value;
}

bool ColumnSurvey::look_as_number(std::string_view cell, Index line) {
    const std::optional<FormattedNumber> point = parse_formatted_number(cell, DecimalMark::point);
    const std::optional<FormattedNumber> comma = parse_formatted_number(cell, DecimalMark::comma);
    if (!point && !comma) return false;
    ++numbers_;
    ++formatted_;
    if (!point || !comma) {
        ++only_mark_[point ? 0 : 1];
    } else if (point->value != comma->value) {
        (cell.find(',') != std::string_view::npos ? either_with_comma_ : either_with_point_).add(cell, line);
    }
    const std::string_view currency = point.value_or(comma.value_or(FormattedNumber{})).currency;
    if (currency_.empty()) currency_ = currency;
    if (!currency.empty() && currency != currency_) other_currency_.add(cell, line);
    return true;
}

bool ColumnSurvey::look_as_date(std::string_view cell, Index line) {
    const std::optional<double> day_first = parse_date(cell, DateOrder::day_first);
    const std::optional<double> month_first = parse_date(cell, DateOrder::month_first);
    if (!day_first && !month_first) return false;
    ++dates_;
    if (!day_first || !month_first) {
        ++only_order_[day_first ? 0 : 1];
    } else if (*day_first != *month_first) {
        cell[cell.find_first_not_of("0123456789")] == '.' ? void(++dotted_) : either_order_.add(cell, line);
    }
    return true;
}

bool ColumnSurvey::is_plain(const CellStyle& style) const {
    const bool has_points = only_mark_[0] + either_with_point_.count > 0;
    return !style.dates && formatted_ + dates_ + words_.count == 0 &&
           (style.decimal == DecimalMark::point || !has_points);
}

std::optional<DecimalMark> ColumnSurvey::common_mark(std::span<const ColumnSurvey* const> columns) {
    return unopposed<DecimalMark>(columns, &ColumnSurvey::only_mark_);
}

std::optional<DateOrder> ColumnSurvey::common_order(std::span<const ColumnSurvey* const> columns) {
    return unopposed<DateOrder>(columns, &ColumnSurvey::only_order_);
}

CellStyle ColumnSurvey::style(bool dates, const ReadOptions& options, const StyleHints& hints) const {
    const auto fail_if = [](bool undecided, const Sort& sort, std::string_view cause) {
        if (undecided && sort.count > 0) throw CellFault{sort.line, fmt::format("{} {}", quote(sort.first), cause)};
    };
    if (dates) {
        const std::optional<DateOrder> order =
            options.date_order ? options.date_order
                               : majority(only_order_, dotted_ > 0 ? DateOrder::day_first : hints.order);
        fail_if(!order, either_order_,
                "could have the day or the month first; say which with --date-order dmy or --date-order mdy");
        return {.dates = true, .order = order.value_or(DateOrder::day_first)};
    }
    const std::optional<DecimalMark> mark = options.decimal ? options.decimal : majority(only_mark_, hints.mark);
    fail_if(!mark, either_with_comma_,
            "could have a decimal comma or a group of thousands; say which with --decimal comma or --decimal point");
    fail_if(!mark && hints.points_may_group, either_with_point_,
            "could have a decimal point or a group of thousands; say which with --decimal point or --decimal comma");
    fail_if(true, other_currency_,
            fmt::format("is in another currency than the {} above it; convert one to the other", currency_));
    return {.decimal = mark.value_or(DecimalMark::point)};
}

}  // namespace mercer::io
