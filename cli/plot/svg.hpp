#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace mercer::cli::svg {

/// A text element. `attributes` is markup, and `content` is not.
std::string text(double x, double y, std::string_view content, std::string_view attributes = {},
                 std::size_t most_characters = 70);

std::string rectangle(double x, double y, double width, double height, std::string_view fill);

inline constexpr std::size_t no_group = -1;
inline constexpr std::size_t black = -2;

/// Colours that are easy to tell apart. They repeat after ten, and `no_group` is grey.
std::string_view group_colour(std::size_t group);

/// From pale at 0 to dark at 1.
std::string heat_colour(double fraction);

}  // namespace mercer::cli::svg
