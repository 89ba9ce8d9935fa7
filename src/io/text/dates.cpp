#include "io/text/dates.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "io/text/text.hpp"

namespace mercer::io {
namespace {

constexpr double seconds_per_day = 86400;

/// A run of digits, or a month's name.
struct Field {
    int value = 0;
    std::size_t digits = 0;  ///< 0 for a name.
};

bool take(std::string_view& text, std::string_view start) {
    const bool found = text.starts_with(start);
    if (found) text.remove_prefix(start.size());
    return found;
}

std::optional<Field> take_digits(std::string_view& text, std::size_t most) {
    Field field;
    for (; field.digits < std::min(most, text.size()) && is_digit(text[field.digits]); ++field.digits) {
        field.value = 10 * field.value + (text[field.digits] - '0');
    }
    text.remove_prefix(field.digits);
    return field.digits > 0 ? std::optional(field) : std::nullopt;
}

std::optional<Field> take_field(std::string_view& text) {
    const std::string_view word = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
    if (word.empty()) return take_digits(text, 4);
    const std::optional<int> month = month_named(word);
    if (!month) return std::nullopt;
    text.remove_prefix(word.size());
    return Field{*month};
}

/// The first of the marks between two fields, or 0.
char take_marks(std::string_view& text) {
    const std::size_t count = std::min(text.find_first_not_of("-/., "), text.size());
    const char first = count > 0 && count <= 2 ? text.front() : '\0';
    if (first != 0) text.remove_prefix(count);
    return first;
}

std::optional<double> days_of(Field year, Field month, Field day) {
    if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits == 0 || day.digits > 2)
        return std::nullopt;
    if (year.digits == 2) year.value += year.value < 69 ? 2000 : 1900;
    const std::chrono::year_month_day date = std::chrono::year(year.value) / month.value / day.value;
    if (!date.ok()) return std::nullopt;
    return static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
}

std::optional<double> take_day(std::string_view& text, DateOrder order) {
    const std::optional<Field> first = take_field(text);
    const char mark = take_marks(text);
    const std::optional<Field> second = take_field(text);
    if (!first || mark == 0 || !second) return std::nullopt;
    const bool named = first->digits == 0 || second->digits == 0;
    if (!named && (mark == ' ' || mark == ',')) return std::nullopt;
    if (text.empty()) {
        constexpr Field first_day{1, 1};
        if (first->digits == 4 && (named || (mark != '.' && second->digits == 2)))
            return days_of(*first, *second, first_day);
        return first->digits == 0 && second->digits == 4 ? days_of(*second, *first, first_day) : std::nullopt;
    }
    const char second_mark = take_marks(text);
    const std::optional<Field> third = take_digits(text, 4);
    if (second_mark == 0 || !third || (!named && second_mark != mark)) return std::nullopt;
    if (first->digits == 4) return days_of(*first, *second, *third);
    const bool day_first = named ? second->digits == 0 : order == DateOrder::day_first;
    return day_first ? days_of(*third, *second, *first) : days_of(*third, *first, *second);
}

/// Seconds east of Greenwich.
std::optional<int> take_zone(std::string_view& text) {
    if (text.empty() || take(text, "z") || take(text, "utc") || take(text, "gmt")) return 0;
    const int sign = take(text, "+") ? 1 : take(text, "-") ? -1 : 0;
    const std::optional<Field> hours = take_digits(text, 2);
    take(text, ":");
    const int minutes = take_digits(text, 2).value_or(Field{}).value;
    if (sign == 0 || !hours || hours->digits != 2 || hours->value > 14) return std::nullopt;
    return sign * (3600 * hours->value + 60 * minutes);
}

std::optional<double> parse_time(std::string_view text) {
    std::optional<Field> hours = take_digits(text, 2);
    const std::optional<Field> minutes = take(text, ":") ? take_digits(text, 2) : std::nullopt;
    if (!hours || !minutes || minutes->digits != 2 || minutes->value > 59) return std::nullopt;
    double seconds = 0;
    if (take(text, ":")) {
        const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
        seconds = parse_number(number).value_or(61);
        text.remove_prefix(number.size());
    }
    take(text, " ") || take(text, "\u202F");
    if (const bool afternoon = take(text, "pm"); afternoon || take(text, "am")) {
        if (hours->value > 12) return std::nullopt;
        hours->value = hours->value % 12 + (afternoon ? 12 : 0);
        take(text, " ");
    }
    const std::optional<int> zone = take_zone(text);
    if (!zone || !text.empty() || hours->value > 24 || seconds >= 61) return std::nullopt;
    return (3600 * hours->value + 60 * minutes->value + seconds - *zone) / seconds_per_day;
}

}  // namespace

std::optional<int> month_named(std::string_view word) {
    constexpr std::array<std::string_view, 12> months = {"january",   "february", "march",    "april",
                                                         "may",       "june",     "july",     "august",
                                                         "september", "october",  "november", "december"};
    const auto* month = std::ranges::find_if(months, [&](std::string_view name) { return name.starts_with(word); });
    if (word.size() < 3 || month == months.end()) return std::nullopt;
    return static_cast<int>(month - months.begin()) + 1;
}

std::optional<double> parse_date(std::string_view text, DateOrder order) {
    constexpr std::size_t longest = 48;
    if (text.size() > longest) return std::nullopt;
    const std::string lower = to_lower(text);
    std::string_view rest = lower;
    if (const std::optional<double> time = parse_time(rest)) return time;
    const std::optional<double> day = take_day(rest, order);
    if (!day || rest.empty()) return day;
    const std::optional<double> time =
        take(rest, "t") || take(rest, ", ") || take(rest, " ") ? parse_time(rest) : std::nullopt;
    return time ? std::optional(*day + *time) : std::nullopt;
}

}  // namespace mercer::io
