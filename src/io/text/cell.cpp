#include "io/text/cell.hpp"

#include <algorithm>

#include "io/text/dates.hpp"
#include "io/text/formatted_numbers.hpp"
#include "io/text/text.hpp"

namespace mercer::io {

MissingMarks::MissingMarks(const std::optional<std::vector<std::string>>& marks) {
    if (marks) words_ = *marks;
    for (const std::string& word : words_) {
        if (const double number = parse_number(word).value_or(missing_value); !std::isnan(number))
            numbers_.push_back(number);
    }
}

bool MissingMarks::contains(std::string_view cell) const {
    return cell.empty() || std::ranges::find(words_, cell) != words_.end() ||
           (!numbers_.empty() && std::ranges::count(numbers_, parse_number(cell).value_or(missing_value)) > 0);
}

bool looks_like_date(std::string_view cell) {
    std::string ones(cell);  // Which are a valid day, month, year and time.
    std::ranges::replace_if(ones, is_digit, '1');
    std::string_view rest = ones;
    return is_date(read_date(ones)) || is_date(read_date(take_word(rest)));
}

bool looks_like_quantity(std::string_view cell) {
    if (parse_number(cell)) return true;
    if (std::ranges::none_of(cell, is_digit)) return false;
    const std::optional<FormattedNumber> number = parse_formatted_number(cell);
    if (number) return !number->has_word || cell.find_first_of(" .") != std::string_view::npos;
    return cell.find_first_not_of("0123456789.,' ") == std::string_view::npos || looks_like_date(cell);
}

std::string why_not_a_number(std::string_view cell) {
    if (const auto value = parse_number(cell)) {
        return quote(cell) + (std::isfinite(*value) ? " is too large for float32" : " is not a finite number");
    }
    if (looks_like_date(cell))
        return quote(cell) + " looks like a date or a time, but is not one among dates in a form such as 2024-03-01";
    return quote(cell) + (looks_like_quantity(cell) ? " is not a plain number like -1234.5" : " is not a number");
}

}  // namespace mercer::io
