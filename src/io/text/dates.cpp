#include "io/text/dates.hpp"

#include <chrono>

#include "io/text/cell.hpp"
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
    constexpr std::array<std::string_view, 12> months = {"january",   "february", "march",    "april",
                                                         "may",       "june",     "july",     "august",
                                                         "september", "october",  "november", "december"};
    const auto* month = std::ranges::find_if(months, [&](std::string_view name) { return name.starts_with(word); });
    if (word.size() < 3 || month == months.end()) return std::nullopt;
    text.remove_prefix(word.size());
    return Field{static_cast<int>(month - months.begin()) + 1};
}

/// The first of the marks between two fields, or 0.
char take_marks(std::string_view& text) {
    const std::size_t count = std::min(text.find_first_not_of("-/., "), text.size());
    const char first = count > 0 && count <= 2 ? text.front() : '\0';
    if (first != 0) text.remove_prefix(count);
    return first;
}

DateReadings only(double days) { return {days, days, days, days}; }

double days_of(Field year, Field month, Field day) {
    if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits == 0 || day.digits > 2)
        return missing_value;
    if (year.digits == 2) year.value += year.value < 69 ? 2000 : 1900;
    const std::chrono::year_month_day date = std::chrono::year(year.value) / month.value / day.value;
    return date.ok() ? static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count()) : missing_value;
}

DateReadings take_day(std::string_view& text) {
    const DateReadings none = only(missing_value);
    const std::optional<Field> first = take_field(text);
    const char mark = take_marks(text);
    const std::optional<Field> second = take_field(text);
    if (!first || mark == 0 || !second) return none;
    const bool named = first->digits == 0 || second->digits == 0;
    if (!named && (mark == ' ' || mark == ',')) return none;
    if (text.empty()) {
        constexpr Field first_day{1, 1};
        if (first->digits == 4 && (named || (mark != '.' && second->digits == 2)))
            return only(days_of(*first, *second, first_day));
        return first->digits == 0 && second->digits == 4 ? only(days_of(*second, *first, first_day)) : none;
    }
    const char second_mark = take_marks(text);
    const std::optional<Field> third = take_digits(text, 4);
    if (second_mark == 0 || !third || (!named && second_mark != mark)) return none;
    const DateReadings all = {days_of(*third, *second, *first), days_of(*third, *first, *second),
                              days_of(*first, *second, *third), missing_value};
    if (first->digits == 4) return only(all[2]);
    return named ? only(all[second->digits == 0 ? 0 : 1]) : all;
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

double parse_time(std::string_view text, std::string_view mark) {
    std::optional<Field> hours = take_digits(text, 2);
    const std::optional<Field> minutes = take(text, mark) ? take_digits(text, 2) : std::nullopt;
    if (!hours || !minutes || minutes->digits != 2 || minutes->value > 59) return missing_value;
    const bool has_seconds = take(text, mark);
    const std::string_view number = text.substr(0, has_seconds ? text.find_first_not_of("0123456789.") : 0);
    const double seconds = has_seconds ? parse_number(number).value_or(61) : 0;
    text.remove_prefix(number.size());
    if (mark == "." && number.size() != 2) return missing_value;
    take(text, " ") || take(text, "\u202F");
    if (const bool afternoon = take(text, "pm"); afternoon || take(text, "am")) {
        if (hours->value > 12) return missing_value;
        hours->value = hours->value % 12 + (afternoon ? 12 : 0);
        take(text, " ");
    }
    const std::optional<int> zone = take_zone(text);
    if (!zone || !text.empty() || hours->value > 24 || seconds >= 61) return missing_value;
    return (3600 * hours->value + 60 * minutes->value + seconds - *zone) / seconds_per_day;
}

/// In `format` a run of one letter is a field, and anything else, or anything in quotes, stands for itself.
double parse_declared(std::string_view text, std::string_view format) {
    constexpr std::string_view numeric = "yMdHhmsS";
    std::array<Field, numeric.size()> fields = {{{1970, 4}, {1, 1}, {1, 1}}};
    int seconds = 0;
    for (bool quoted = false; !format.empty();) {
        const char letter = format.front();
        const bool is_field = !quoted && is_letter(letter);
        const std::string_view run = format.substr(0, is_field ? format.find_first_not_of(letter) : 1);
        format.remove_prefix(run.size());
        if (const std::size_t place = is_field ? numeric.find(letter) : numeric.size(); place < numeric.size()) {
            // Only its width ends a field that another follows at once.
            const bool abuts = !format.empty() && numeric.find(format.front()) < numeric.size();
            const std::optional<Field> field = abuts && !run.starts_with("MMM")
                                                   ? take_digits(text, std::min<std::size_t>(run.size(), 4))
                                                   : take_field(text);
            if (!field) return missing_value;
            fields[place] = *field;
        } else if (letter == '\'') {
            quoted = !quoted;
        } else if (is_field && letter == 'E') {
            while (!text.empty() && is_letter(text.front())) text.remove_prefix(1);
        } else if (is_field && letter == 'a') {
            seconds += take(text, "am") || !take(text, "pm") ? 0 : 12 * 3600;
        } else if (const auto zone =
                       is_field && std::string_view("zZX").find(letter) < 3 ? take_zone(text) : std::nullopt) {
            seconds -= *zone;
        } else if (is_field || !take(text, to_lower(run))) {
            return missing_value;
        }
    }
    const auto [year, month, day, hour, hour_of_12, minute, second, millisecond] = fields;
    if (!text.empty() || hour.value > 24 || hour_of_12.value > 12 || minute.value > 59 || second.value > 60)
        return missing_value;
    seconds += 3600 * (hour.value + hour_of_12.value % 12) + 60 * minute.value + second.value;
    return days_of(year, month, day) + (seconds + millisecond.value / 1000.0) / seconds_per_day;
}

}  // namespace

DateReadings read_date(std::string_view text, std::string_view format) {
    constexpr std::size_t longest = 64;
    if (text.size() > longest) return only(missing_value);
    const std::string lower = to_lower(text);
    const double declared = format.empty() ? missing_value : parse_declared(lower, format);
    if (const double days = std::isnan(declared) ? parse_time(lower, ":") : declared; !std::isnan(days))
        return only(days);
    std::string_view rest = lower;
    DateReadings readings = take_day(rest);
    if (!rest.empty()) {
        const bool has_time = take(rest, "t") || take(rest, ", ") || take(rest, " ");
        for (const double time = has_time ? std::fmin(parse_time(rest, ":"), parse_time(rest, ".")) : missing_value;
             double& days : readings)
            days += time;
    }
    if (std::isnan(readings.back())) readings.back() = parse_time(lower, ".");
    return readings;
}

}  // namespace mercer::io
