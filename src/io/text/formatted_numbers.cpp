#include "io/text/formatted_numbers.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "io/text/text.hpp"

namespace mercer::io {
namespace {

constexpr std::array<std::string_view, 3> spaces = {" ", "\u00A0", "\u202F"};
constexpr std::array<std::string_view, 2> minus_signs = {"-", "−"};
constexpr std::array<std::string_view, 7> currencies = {"R$", "$", "€", "£", "¥", "₹", "₩"};
constexpr std::array<std::string_view, 7> group_marks = {",", ".", "'", "’", " ", "\u00A0", "\u202F"};

/// Removes one of `marks` from the front, and returns it.
std::string_view take_front(std::string_view& text, std::span<const std::string_view> marks) {
    const auto found = std::ranges::find_if(marks, [&](std::string_view mark) { return text.starts_with(mark); });
    if (found == marks.end()) return {};
    text.remove_prefix(found->size());
    return *found;
}

std::string_view take_back(std::string_view& text, std::span<const std::string_view> marks) {
    const auto found = std::ranges::find_if(marks, [&](std::string_view mark) { return text.ends_with(mark); });
    if (found == marks.end()) return {};
    text.remove_suffix(found->size());
    return *found;
}

/// The same from either end, with the space that sets it off.
std::string_view take_outer(std::string_view& text, std::span<const std::string_view> marks) {
    std::string_view mark = take_front(text, marks);
    if (!mark.empty()) {
        take_front(text, spaces);
    } else if (mark = take_back(text, marks); !mark.empty()) {
        take_back(text, spaces);
    }
    return mark;
}

/// The digits of a whole number, if its groups are thousands, or India's pairs before the last three.
std::optional<std::string> ungrouped(std::string_view text) {
    std::string digits;
    std::string_view first_mark;
    for (std::size_t groups = 0, middle = 0;; ++groups) {
        const std::size_t size = std::min(text.find_first_not_of("0123456789"), text.size());
        digits += text.substr(0, size);
        text.remove_prefix(size);
        if (text.empty()) return groups == 0 || size == 3 ? std::optional(digits) : std::nullopt;
        const std::string_view mark = take_front(text, group_marks);
        if (groups == 0) first_mark = mark;
        if (groups == 1) middle = size == 2 && mark == "," ? 2 : 3;
        const bool fits = groups == 0 ? size >= 1 && size <= 3 && digits.front() != '0' : size == middle;
        if (mark.empty() || mark != first_mark || !fits) return std::nullopt;
    }
}

std::optional<FormattedNumber> parse_without_word(std::string_view text, DecimalMark mark) {
    int minuses = 0;
    if (text.size() > 2 && text.front() == '(' && text.back() == ')') {
        text = text.substr(1, text.size() - 2);
        ++minuses;
    }
    const bool plus = !take_front(text, std::array<std::string_view, 1>{"+"}).empty();
    minuses += take_front(text, minus_signs).empty() ? 0 : 1;
    const std::string_view currency = take_outer(text, currencies);
    const bool percent = currency.empty() && !take_outer(text, std::array<std::string_view, 1>{"%"}).empty();
    minuses += take_outer(text, minus_signs).empty() ? 0 : 1;
    if (minuses + (plus ? 1 : 0) > 1) return std::nullopt;

    const std::size_t end_of_whole =
        std::min(text.find_first_of(mark == DecimalMark::point ? ".eE" : ",eE"), text.size());
    std::optional<std::string> plain = ungrouped(text.substr(0, end_of_whole));
    if (!plain) return std::nullopt;
    *plain += text.substr(end_of_whole);
    if (mark == DecimalMark::comma) std::ranges::replace(*plain, ',', '.');
    // Shifting the exponent gives 7% the very bits of 0.07.
    const bool shifts = percent && plain->find_first_of("eE") == std::string::npos;
    const std::optional<double> size = parse_number(shifts ? *plain + "e-2" : *plain);
    if (!size || (mark == DecimalMark::comma && text.find('.', end_of_whole) != std::string_view::npos))
        return std::nullopt;
    return FormattedNumber{(minuses > 0 ? -*size : *size) / (percent && !shifts ? 100 : 1), currency};
}

}  // namespace

std::optional<FormattedNumber> parse_formatted_number(std::string_view text, DecimalMark mark) {
    if (const std::optional<FormattedNumber> number = parse_without_word(text, mark)) return number;
    const std::size_t end = text.find_last_of("0123456789") + 1;
    std::string_view word = text.substr(end);
    take_front(word, spaces);
    const auto is_of_word = [](char c) { return is_letter(c) || c == '/' || (c & 0x80) != 0; };
    if (end == 0 || word.empty() || !std::ranges::all_of(word, is_of_word)) return std::nullopt;
    const std::optional<FormattedNumber> number = parse_without_word(text.substr(0, end), mark);
    return number && number->unit.empty() ? std::optional(FormattedNumber{number->value, word, true}) : std::nullopt;
}

std::optional<FormattedNumber> parse_formatted_number(std::string_view text) {
    const std::optional<FormattedNumber> number = parse_formatted_number(text, DecimalMark::point);
    return number ? number : parse_formatted_number(text, DecimalMark::comma);
}

}  // namespace mercer::io
