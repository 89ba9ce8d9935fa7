#include "io/text/cell.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "io/text/dates.hpp"
#include "io/text/text.hpp"

namespace mercer::io {
namespace {

constexpr std::size_t npos = std::string_view::npos;
constexpr std::string_view digits = "0123456789";

constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Removes the digits that `text` starts with, and counts them.
std::size_t take_digits(std::string_view& text) {
    const std::size_t count = std::min(text.find_first_not_of(digits), text.size());
    text.remove_prefix(count);
    return count;
}

/// Whether the first word names a month, as in "1 Mar 2024" and "March 1, 2024".
bool names_a_month(std::string_view cell) {
    const auto first = std::ranges::find_if(cell, is_letter);
    return month_named(to_lower({first, std::find_if_not(first, cell.end(), is_letter)})).has_value();
}

/// Whether a number is left once grouping, currency and percent signs are gone.
bool is_decorated_number(std::string_view cell) {
    constexpr std::array<std::string_view, 17> decorations = {",",      ".", " ", "'", "%", "$", "(", ")", "\u00A0",
                                                              "\u202F", "’", "€", "£", "¥", "₹", "°", "−"};
    std::string bare;
    while (!cell.empty()) {
        const auto* const match = std::ranges::find_if(decorations, [&](auto mark) { return cell.starts_with(mark); });
        if (match == decorations.end()) bare += cell.front();
        cell.remove_prefix(match == decorations.end() ? 1 : match->size());
    }
    if (bare.ends_with('-')) bare.pop_back();
    return parse_number(bare).has_value();
}

/// "5 kg" and "5.1cm", but not "3rd".
bool is_number_with_unit(std::string_view cell) {
    const std::size_t end = std::min(cell.find_first_not_of("+-.,0123456789"), cell.size());
    const std::string_view number = cell.substr(0, end);
    const std::string_view unit = cell.substr(end);
    return is_decorated_number(number) && unit.find_first_of(digits) == npos && trim(unit).find(' ') == npos &&
           (unit.starts_with(' ') || number.find('.') != npos);
}

}  // namespace

bool is_missing(std::string_view cell) {
    constexpr std::array<std::string_view, 14> spellings = {"",     "-NaN", "?",   "NA",  "N/A",  "n/a",  "#N/A",
                                                            "<NA>", "nan",  "NaN", "NAN", "-nan", "null", "NULL"};
    return std::ranges::find(spellings, cell) != spellings.end();
}

std::vector<Index> translation(const std::vector<std::string>& found, const std::vector<std::string>& known) {
    const auto loosely = [](const std::string& word) {
        // Longer numbers may differ beyond the digits of a float64.
        const std::optional<double> number = word.size() <= 15 ? parse_number(word) : std::nullopt;
        return number ? fmt::to_string(*number) : to_lower(word);
    };
    std::unordered_map<std::string_view, Index> exact;
    std::unordered_map<std::string, Index> loose;
    for (Index i = 0; i < std::ssize(known); ++i) {
        exact.emplace(known[i], i);
        if (const auto [entry, is_new] = loose.emplace(loosely(known[i]), i); !is_new) entry->second = -1;
    }
    std::vector<Index> indices;
    indices.reserve(found.size());
    for (const std::string& word : found) {
        const auto same = exact.find(word);
        const auto alike = same == exact.end() ? loose.find(loosely(word)) : loose.end();
        indices.push_back(same != exact.end() ? same->second : alike != loose.end() ? alike->second : -1);
    }
    return indices;
}

bool looks_like_date(std::string_view cell) {
    if (cell.find_first_of(digits) == npos) return false;
    if (names_a_month(cell) && cell.find_first_of(" -/.,") != npos) return true;
    const std::size_t first = take_digits(cell);
    if (first == 0 || first > 4 || cell.find_first_of("-/.:") != 0) return false;
    const char mark = cell.front();
    cell.remove_prefix(1);
    const std::size_t second = take_digits(cell);
    if (second == 0 || second > 2) return false;
    const bool has_third = cell.size() > 1 && cell[0] == mark && is_digit(cell[1]);
    return has_third || (mark == ':' && second == 2) || (mark != '.' && first == 4);
}

bool looks_like_quantity(std::string_view cell) {
    return cell.find_first_of(digits) != npos &&
           (is_decorated_number(cell) || looks_like_date(cell) || is_number_with_unit(cell));
}

std::string why_not_a_number(std::string_view cell) {
    if (const auto value = parse_number(cell)) {
        return quote(cell) + (std::isfinite(*value) ? " is too large for float32" : " is not a finite number");
    }
    if (looks_like_date(cell))
        return quote(cell) + " looks like a date or a time, but is not one among dates in a form such as 2024-03-01";
    if (looks_like_quantity(cell)) {
        return quote(cell) + " is not a plain number like -1234.5, with no unit";
    }
    return quote(cell) + " is not a number";
}

}  // namespace mercer::io
