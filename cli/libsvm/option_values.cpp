#include "libsvm/option_values.hpp"

#include <fmt/format.h>

#include <cmath>

#include "command_line.hpp"
#include "io/text/text.hpp"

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

double to_fraction(const std::string& text) {
    const double value = to_positive(text);
    if (value > 1) throw UsageError(io::quote(text) + " is above 1; give a fraction, such as 0.1");
    return value;
}

Index to_integer(const std::string& text, Index least, Index most) {
    const auto value = io::parse_integer(text);
    if (!value || *value < least) {
        throw UsageError(fmt::format("{} is not a whole number of at least {}", io::quote(text), least));
    }
    if (*value > most) throw UsageError(fmt::format("{} is above the limit of {}", io::quote(text), most));
    return *value;
}

}  // namespace mercer::cli
