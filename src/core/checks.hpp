#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "mercer/error.hpp"

namespace mercer {

/// Throws `InvalidArgument` with the formatted message unless the condition holds.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
    if (!condition) throw InvalidArgument(fmt::format(message, std::forward<Args>(args)...));
}

/// A size for a message, such as "14.4 GB".
inline std::string readable_size(double bytes) {
    if (bytes >= 1e12) return fmt::format("{:.1f} TB", bytes / 1e12);
    if (bytes >= 1e9) return fmt::format("{:.1f} GB", bytes / 1e9);
    if (bytes >= 1e6) return fmt::format("{:.1f} MB", bytes / 1e6);
    return fmt::format("{:.0f} bytes", bytes);
}

}  // namespace mercer
