#pragma once

#include <array>
#include <charconv>
#include <cstdint>

#include "io/text.hpp"

namespace mercer::io {

/// Reads the number that starts at `at`, and returns where it ends, or `at` if there is none that a float64 holds.
///
/// Up to 15 digits and their power of ten are both exact, so one division rounds them rightly, in half the time of
/// `from_chars`.
inline const char* read_leading_number(const char* at, const char* end, double& value) {
    constexpr int most_digits = 15;
    static constexpr std::array<double, most_digits + 1> powers = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                                   1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const bool negative = at != end && *at == '-';
    const char* const first = at + (negative ? 1 : 0);
    const char* const limit = end - first > most_digits + 1 ? first + most_digits + 1 : end;
    std::int64_t digits = 0;
    const auto take_digits = [&](const char* from) {
        for (; from != limit && is_digit(*from); ++from) digits = 10 * digits + (*from - '0');
        return from;
    };
    const char* const point = take_digits(first);
    if (point == first) return at;
    const char* const last = point != limit && *point == '.' ? take_digits(point + 1) : point;
    if (last == limit || *last == 'e' || *last == 'E') {
        const auto [stop, error] = std::from_chars(at, end, value);
        return error == std::errc() ? stop : at;
    }
    const double size = static_cast<double>(digits) / powers[last == point ? 0 : last - point - 1];
    value = negative ? -size : size;
    return last;
}

}  // namespace mercer::io
