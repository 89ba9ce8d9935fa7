#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>

#include "io/text.hpp"

// Most numbers in a table have at most 19 digits and no exponent. They are a quotient of two 64-bit integers, which one
// division rounds rightly in half the time of `from_chars`.

namespace mercer::io {

inline constexpr int most_exact_digits = 19;
inline constexpr auto powers_of_ten = [] {
    std::array<std::uint64_t, most_exact_digits + 1> powers = {1};
    for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
    return powers;
}();

/// Appends the digits from `at` on to `number`, modulo 2^64, and returns where they end. It takes eight at a time, and
/// may stop up to seven bytes short of `end`.
inline const char* append_digits(const char* at, const char* end, std::uint64_t& number) {
    static_assert(std::endian::native == std::endian::little);
    constexpr std::uint64_t ones = 0x0101010101010101;
    for (int count = 8; count == 8 && end - at >= 8; at += count) {
        std::uint64_t word = 0;
        std::memcpy(&word, at, sizeof word);
        word ^= '0' * ones;
        count = std::countr_zero((word | (word + 6 * ones)) & 0xF0 * ones) / 8;
        if (count == 0) break;
        // Neighbours merge into numbers of two, four and eight digits.
        word <<= 8 * (8 - count);
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
        number = number * powers_of_ten[count] + ((word * 10000 + (word >> 32)) & 0xFFFFFFFF);
    }
    return at;
}

inline double rounded_quotient(std::uint64_t top, std::uint64_t bottom) {
    constexpr std::uint64_t exact = std::uint64_t{1} << 53;
    if (top <= exact) return static_cast<double>(static_cast<std::int64_t>(top)) / static_cast<double>(bottom);
    if (bottom == 1) return static_cast<double>(top);
    // 62 or 63 bits of the quotient, the last of which is set if anything is left over.
    const int shift = 62 + std::countl_zero(top) - std::countl_zero(bottom);
    const auto wide = static_cast<__uint128_t>(top) << shift;
    const auto quotient = static_cast<std::uint64_t>(wide / bottom);
    const auto bits =
        static_cast<std::int64_t>(quotient | (static_cast<std::uint64_t>(wide) != quotient * bottom ? 1 : 0));
    return static_cast<double>(bits) * std::bit_cast<double>(static_cast<std::uint64_t>(1023 - shift) << 52);
}

/// Reads the number that starts at `at`, and returns where it ends, or `at` if there is none that a float64 holds.
inline const char* read_leading_number(const char* at, const char* end, double& value) {
    const std::uint64_t negative = at != end && *at == '-' ? 1 : 0;
    const char* const first = at + negative;
    if (first == end || !is_digit(*first)) return at;
    std::uint64_t digits = 0;
    const char* point = first;
    for (; point != end && is_digit(*point); ++point) digits = 10 * digits + (*point - '0');
    const char* const last = point != end && *point == '.' ? append_digits(point + 1, end, digits) : point;
    const std::ptrdiff_t decimals = last == point ? 0 : last - point - 1;
    const bool goes_on = last != end && (is_digit(*last) || *last == 'e' || *last == 'E');
    if (goes_on || (*first == '0' && point == first + 1 ? 0 : point - first) + decimals > most_exact_digits) {
        const auto [stop, error] = std::from_chars(at, end, value);
        return error == std::errc() ? stop : at;
    }
    value = std::bit_cast<double>(std::bit_cast<std::uint64_t>(rounded_quotient(digits, powers_of_ten[decimals])) |
                                  negative << 63);
    return last;
}

}  // namespace mercer::io
