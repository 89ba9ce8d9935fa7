#include "option_values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "command_line.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer::cli {

double to_number(const std::string& text) {
    const auto value = io::parse_number(text);
    if (!value || !std::isfinite(*value)) throw UsageError(io::quote(text) + " is not a finite number, such as 0.5");
    return *value;
}

double to_positive(const std::string& text) {
    const double value = to_number(text);
    if (value <= 0) throw UsageError(io::quote(text) + " is not above 0");
    return value;
}

double to_not_negative(const std::string& text) {
    const double value = to_number(text);
    if (value < 0) throw UsageError(io::quote(text) + " is negative");
    return value;
}

double to_share(const std::string& text) {
    const double value = to_positive(text);
    if (value > 1) throw UsageError(io::quote(text) + " is above 1; give a share, such as 0.1");
    return value;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
    std::vector<std::string> pieces;
    for (std::size_t start = 0; start <= text.size();) {
        const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
        pieces.emplace_back(io::trim(text.substr(start, end - start)));
        start = end + 1;
    }
    return pieces;
}

std::vector<double> to_positives(const std::string& text) {
    std::vector<double> values;
    for (const std::string& piece : split(text, ",")) values.push_back(to_positive(piece));
    return values;
}

Index to_integer(const std::string& text, Index least, Index most) {
    const auto value = io::parse_integer(text);
    if (!value || *value < least) {
        throw UsageError(fmt::format("{} is not a whole number of at least {}", io::quote(text), least));
    }
    if (*value > most) throw UsageError(fmt::format("{} is above the limit of {}", io::quote(text), most));
    return *value;
}

Index to_bytes(const std::string& text) {
    const std::string lower = io::to_lower(text);
    std::string_view number = lower;
    if (number.ends_with('b')) number.remove_suffix(number.ends_with("ib") ? 2 : 1);
    const std::size_t unit = number.empty() ? std::string_view::npos : std::string_view("kmgt").find(number.back());
    const int power = unit == std::string_view::npos ? 0 : static_cast<int>(unit) + 1;
    if (power > 0) number.remove_suffix(1);
    const double bytes = std::ldexp(io::parse_number(io::trim(number)).value_or(0), 10 * power);
    if (!(bytes >= 1 && bytes < 0x1p62)) throw UsageError(io::quote(text) + " is not a size, such as 512M or 4G");
    return static_cast<Index>(bytes);
}

std::size_t to_choice(const std::string& text, const std::vector<std::string>& names) {
    const auto found = std::ranges::find(names, text);
    if (found != names.end()) return found - names.begin();
    throw UsageError(
        fmt::format("{} is not one of {}{}", io::quote(text), fmt::join(names, ", "), io::suggestion(text, names)));
}

bool to_boolean(const std::string& text) { return to_choice(text, {"no", "yes"}) == 1; }

Kernel to_kernel_expression(const std::string& text) {
    try {
        return Kernel::parse(text);
    } catch (const InvalidArgument& error) {
        throw UsageError(error.what());
    }
}

}  // namespace mercer::cli
