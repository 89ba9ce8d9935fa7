#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer::io {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }
constexpr bool is_line_end(char c) { return c == '\n' || c == '\r'; }

constexpr std::string_view trim(std::string_view text) {
    while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
    return text;
}

/// Whether a number is written as 007 is. It tests both bytes at once, since a branch on the first is unpredictable.
constexpr bool is_zero_padded(std::string_view text) {
    return text.size() > 1 &&
           (static_cast<unsigned char>(text[0]) << 8 | static_cast<unsigned char>(text[1])) - 0x3030U < 10;
}

/// Removes the first line from `text` and returns it without its end, which is LF, CRLF or CR.
std::string_view take_line(std::string_view& text);

/// Removes the first run of characters other than blanks from `text` and returns it.
std::string_view take_word(std::string_view& text);

Index count_lines(std::string_view text);

/// Runs of whole lines, each worth handing to a thread.
std::vector<std::string_view> cut_into_pieces(std::string_view text);

/// The whole of `text` as a number, in any locale. "nan" and "inf" count; overflow gives infinity and underflow 0.
std::optional<double> parse_number(std::string_view text);
std::optional<Index> parse_integer(std::string_view text);

/// Where `text` stops being UTF-8, or npos.
std::size_t find_invalid_utf8(std::string_view text);

/// The separator that a user means by "tab", "space", "\\t" or the mark itself.
std::optional<char> separator_named(std::string_view name);

std::string to_lower(std::string_view text);

/// Users' text as a message shows it: in quotes, on one line, and shortened if long.
std::string quote(std::string_view text);

/// "1 row", "2 rows".
std::string count_of(Index count, std::string_view noun);

/// "; did you mean 'name'?" with the nearest of `names`, or nothing if none is near.
std::string suggestion(std::string_view typed, std::span<const std::string> names);

/// Throws `FormatError` with "source:line: cause".
[[noreturn]] void fail_at(std::string_view source, Index line, std::string_view cause);

}  // namespace mercer::io
