#include "plot/svg.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "io/text/text.hpp"

namespace mercer::cli::svg {
namespace {

/// Removes one character from `text`, and returns it as XML content.
std::string_view take_character(std::string_view& text) {
    constexpr std::string_view replacement = "\uFFFD";
    const auto lead = static_cast<unsigned char>(text.front());
    const std::string_view character = text.substr(0, 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0));
    const bool valid = io::find_invalid_utf8(character) == std::string_view::npos;
    text.remove_prefix(valid ? character.size() : 1);
    if (!valid || character == "\uFFFE" || character == "\uFFFF") return replacement;
    if (lead < ' ') return " ";
    if (lead == '&') return "&amp;";
    if (lead == '<') return "&lt;";
    return lead == '>' ? "&gt;" : character;
}

/// Users' text as the content of an element: markup is escaped, what XML cannot hold is replaced, and all beyond
/// `most_characters` becomes an ellipsis.
std::string escape(std::string_view text, std::size_t most_characters) {
    std::string escaped;
    for (std::size_t count = 0; count < most_characters && !text.empty(); ++count) escaped += take_character(text);
    return text.empty() ? escaped : escaped + "\u2026";
}

}  // namespace

std::string text(double x, double y, std::string_view content, std::string_view attributes,
                 std::size_t most_characters) {
    return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes,
                       escape(content, most_characters));
}

std::string rectangle(double x, double y, double width, double height, std::string_view fill) {
    return fmt::format("<rect x='{:.2f}' y='{:.2f}' width='{:.2f}' height='{:.2f}' fill='{}'/>\n", x, y, width, height,
                       fill);
}

std::string_view group_colour(std::size_t group) {
    constexpr std::array<std::string_view, 10> colours = {"#2166ac", "#e6801a", "#2a9d58", "#cc3340", "#8458b3",
                                                          "#1fb0c4", "#8c5a3c", "#e070b8", "#a0a820", "#505a68"};
    if (group == black) return "#000000";
    return group == no_group ? "#999999" : colours[group % colours.size()];
}

std::string heat_colour(double fraction) {
    // Lightness falls all the way, so the order survives a grey print.
    constexpr std::array<std::array<double, 3>, 5> stops = {
        {{253, 252, 236}, {186, 226, 180}, {76, 180, 192}, {36, 98, 168}, {16, 30, 84}}};
    const double place = std::clamp(fraction, 0.0, 1.0) * (stops.size() - 1);
    const auto below = std::min(static_cast<std::size_t>(place), stops.size() - 2);
    const auto channel = [&](int c) {
        return std::lround(std::lerp(stops[below][c], stops[below + 1][c], place - static_cast<double>(below)));
    };
    return fmt::format("#{:02x}{:02x}{:02x}", channel(0), channel(1), channel(2));
}

}  // namespace mercer::cli::svg
