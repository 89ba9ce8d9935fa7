#pragma once

#include <cstdint>

#include "math/portable.hpp"

namespace mercer {

enum class Family : std::uint8_t { gaussian, linear, polynomial, sigmoid };

/// Whether the kernel depends on x - y alone, rather than on x·y.
MERCER_PORTABLE constexpr bool is_stationary(Family family) { return family == Family::gaussian; }

/// A kernel as a function of one number per pair: s = |a - b|² or s = a·b, for packed points a and b.
///
///   gaussian    2^(gain s)
///   linear      gain s
///   polynomial  (gain s + offset)^degree
///   sigmoid     tanh(gain s + offset)
struct Profile {
    Family family = Family::gaussian;
    int degree = 0;
    double gain = 1;
    double offset = 0;
};

/// base^degree by squaring.
template <class T>
MERCER_PORTABLE T integer_power(T base, int degree) {
    T result = 1;
    for (; degree > 0; degree /= 2) {
        if (degree % 2 == 1) result *= base;
        base *= base;
    }
    return result;
}

}  // namespace mercer
