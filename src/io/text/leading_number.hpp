#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>

#include "io/text/text.hpp"

// Most numbers in a table have at most 19 digits and no exponent. They are a quotient of two 64-bit integers, which one
// division or multiplication rounds rightly in half the time of `from_chars`.

namespace mercer::io {

inline constexpr int most_exact_digits = 19;
inline constexpr auto powers_of_ten = [] {
    std::array<std::uint64_t, most_exact_digits + 1> powers = {1};
    for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = 10 * powers[i - 1];
    return powers;
}();

/// 2^127 over each power of ten that is shifted to fill 64 bits, less at most 1.
inline constexpr auto reciprocals_of_ten = [] {
    auto reciprocals = powers_of_ten;
    for (std::uint64_t& value : reciprocals)
        value = static_cast<std::uint64_t>((~__uint128_t{0} >> 1) / (value << std::countl_zero(value)));
    return reciprocals;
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

/// digits / 10^decimals, rounded to the nearest. Nothing if that is too close to call.
inline std::optional<double> rounded_quotient(std::uint64_t digits, std::ptrdiff_t decimals) {
    const std::uint64_t power = powers_of_ten[decimals];
    constexpr std::uint64_t exact = std::uint64_t{1} << 53;
    if (digits <= exact) return static_cast<double>(static_cast<std::int64_t>(digits)) / static_cast<double>(power);
    // 63 or 64 bits of the quotient, short by less than 2. The ties between doubles lie at multiples of 512.
    const int zeros = std::countl_zero(digits);
    const auto bits = static_cast<std::uint64_t>(__uint128_t{digits << zeros} * reciprocals_of_ten[decimals] >> 64);
    if ((bits + 1) % 512 < 2) return std::nullopt;
    const int biased_exponent = 1023 - 62 - zeros + std::countl_zero(power);
    const auto power_of_two = std::bit_cast<double>(static_cast<std::uint64_t>(biased_exponent) << 52);
    return static_cast<double>(static_cast<std::int64_t>(bits >> 1 | 1)) * power_of_two;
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
    const bool is_short = (*first == '0' && point == first + 1 ? 0 : point - first) + decimals <= most_exact_digits;
    const std::optional<double> size = !goes_on && is_short ? rounded_quotient(digits, decimals) : std::nullopt;
    if (!size) {
        const auto [stop, error] = std::from_chars(at, end, value);
        return error == std::errc() ? stop : at;
    }
    value = std::bit_cast<double>(std::bit_cast<std::uint64_t>(*size) | negative << 63);
    return last;
}

}  // namespace mercer::io
