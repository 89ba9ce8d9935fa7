// The quick number parser against the C library's, bit for bit.

#include "io/text/leading_number.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <random>
#include <string>

namespace mercer::io_test {
namespace {

testing::AssertionResult reads_as_strtod(const std::string& number) {
    const double expected = std::strtod(number.c_str(), nullptr);
    // Digits are taken eight at a time only where that many bytes are left.
    for (const std::string& text : {number, number + ",12345678"}) {
        double value = NAN;
        const char* const stop = io::read_leading_number(text.data(), text.data() + text.size(), value);
        if (stop == text.data() + number.size() && value == expected && std::signbit(value) == std::signbit(expected))
            continue;
        return testing::AssertionFailure() << fmt::format("{} is read as {}, not {}", text, value, expected);
    }
    return testing::AssertionSuccess();
}

TEST(LeadingNumber, RoundsAnyDigitsToTheNearest) {
    std::mt19937_64 random(1);
    for (int trial = 0; trial < 300'000; ++trial) {
        std::string number(1 + random() % 22, '0');
        for (char& digit : number) digit = static_cast<char>('0' + random() % 10);
        if (const std::size_t point = random() % (number.size() + 1); point > 0) number.insert(point, ".");
        ASSERT_TRUE(reads_as_strtod(trial % 2 == 0 ? number : "-" + number));
    }
}

TEST(LeadingNumber, RoundsRightlyBesideATie) {
    std::mt19937_64 random(2);
    for (int trial = 0; trial < 100'000; ++trial) {
        const auto odd = static_cast<long double>(random() >> 10 | std::uint64_t{1} << 53 | 1);
        const long double tie = std::ldexp(odd, static_cast<int>(random() % 64) - 54);
        const int whole_digits = tie < 1 ? 0 : 1 + static_cast<int>(std::log10(tie));
        ASSERT_TRUE(reads_as_strtod(fmt::format("{:.{}f}", tie, io::most_exact_digits - whole_digits)));
    }
    for (const char* number : {"9007199254740993", "9007199254740995", "4503599627370496.5", "4503599627370497.5",
                               "0.50000000000000000", "9999999999999999999", "18446744073709551616", "-0.0"})
        EXPECT_TRUE(reads_as_strtod(number));
}

}  // namespace
}  // namespace mercer::io_test
