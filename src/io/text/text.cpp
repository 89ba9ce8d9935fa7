#include "io/text/text.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <vector>

#include "io/text/leading_number.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

/// The bytes in the UTF-8 character that `text` starts with, or 0 if it is malformed.
std::size_t character_length(std::string_view text) {
    utf8proc_int32_t code = 0;
    return std::max<Index>(
        0, utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &code));
}

/// Searches with memchr, and in windows, so that a file without any LF still takes linear time.
std::size_t find_line_end(std::string_view text) {
    constexpr std::size_t window_size = 1024;
    for (std::size_t start = 0; start < text.size(); start += window_size) {
        const std::string_view window = text.substr(start, window_size);
        const std::size_t feed = window.find('\n');
        const std::size_t end = std::min(feed, window.substr(0, feed).find('\r'));
        if (end != std::string_view::npos) return start + end;
    }
    return text.size();
}

/// Levenshtein's distance.
std::size_t edit_distance(std::string_view a, std::string_view b) {
    std::vector<std::size_t> row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char c : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j < row.size(); ++j) {
            const std::size_t replace = diagonal + (c == b[j - 1] ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row.back();
}

}  // namespace

std::string_view take_line(std::string_view& text) {
    const std::string_view line = text.substr(0, find_line_end(text));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
    return line;
}

std::string_view take_word(std::string_view& text) {
    while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
    const std::string_view word(text.begin(), std::ranges::find_if(text, [](char c) { return is_blank(c); }));
    text.remove_prefix(word.size());
    return word;
}

Index count_lines(std::string_view text) {
    Index lines = 0;
    for (; !text.empty(); ++lines) take_line(text);
    return lines;
}

std::vector<std::string_view> cut_into_pieces(std::string_view text) {
    constexpr std::size_t piece_size = 1 << 18;
    std::vector<std::string_view> pieces;
    while (!text.empty()) {
        std::string_view rest = text.substr(std::min(piece_size, text.size()));
        take_line(rest);
        pieces.push_back(text.substr(0, text.size() - rest.size()));
        text = rest;
    }
    return pieces;
}

std::optional<double> parse_number(std::string_view text) {
    if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);  // from_chars refuses a plus.
    double value = 0;
    const char* const last = std::to_address(text.end());
    if (text.empty() || read_leading_number(std::to_address(text.begin()), last, value) != last) return std::nullopt;
    return value;
}

std::optional<Index> parse_integer(std::string_view text) {
    Index value = 0;
    const char* const last = std::to_address(text.end());
    const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value);
    if (error != std::errc() || end != last) return std::nullopt;
    return value;
}

std::size_t find_invalid_utf8(std::string_view text) {
    unsigned char bits = 0;  // No early exit, so that the loop vectorises.
    for (const char c : text) bits |= c;
    for (std::size_t at = 0; bits >= 0x80 && at < text.size();) {
        const std::size_t length = static_cast<unsigned char>(text[at]) < 0x80 ? 1 : character_length(text.substr(at));
        if (length == 0) return at;
        at += length;
    }
    return std::string_view::npos;
}

std::optional<char> separator_named(std::string_view name) {
    if (name == "tab" || name == "\\t") return '\t';
    if (name == "space") return ' ';
    const bool is_mark = name.size() == 1 && name.find_first_of(" \t,;:|!#$%&*/=?@\\^_~") == 0;
    return is_mark ? std::optional(name.front()) : std::nullopt;
}

std::string to_lower(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return lower;
}

std::string quote(std::string_view text) {
    constexpr std::size_t longest = 60;
    std::string quoted = "'";
    while (!text.empty() && quoted.size() <= longest) {
        const std::size_t length = character_length(text);
        const auto byte = static_cast<unsigned char>(text.front());
        if (length == 0 || byte < ' ' || byte == 0x7F) {
            quoted += fmt::format("\\x{:02x}", byte);
        } else {
            quoted += text.substr(0, length);
        }
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return quoted + (text.empty() ? "'" : "...'");
}

std::string count_of(Index count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string suggestion(std::string_view typed, std::span<const std::string> names) {
    const std::string* nearest = nullptr;
    std::size_t least = 2 + typed.size() / 3;
    for (const std::string& name : names) {
        constexpr std::size_t longest = 200;  // The distance takes quadratic time.
        if (std::max(name.size(), typed.size()) > longest) continue;
        const std::size_t distance = edit_distance(to_lower(typed), to_lower(name));
        if (distance < least && distance < typed.size()) {
            least = distance;
            nearest = &name;
        }
    }
    return nearest != nullptr ? fmt::format("; did you mean {}?", quote(*nearest)) : "";
}

void fail_at(std::string_view source, Index line, std::string_view cause) {
    throw FormatError(fmt::format("{}:{}: {}", source, line, cause));
}

}  // namespace mercer::io
