#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <random>
#include <span>
#include <utility>
#include <vector>

namespace mercer {

/// The standard fixes this engine's output, but not what its distributions and `std::shuffle` make of it. So those are
/// written here, and a seed means the same with every compiler.
using RandomBits = std::mt19937_64;

template <class T>
void shuffle(std::span<T> values, RandomBits& bits) {
    for (std::size_t i = values.size(); i > 1; --i) std::swap(values[i - 1], values[bits() % i]);
}

/// 0, ..., count - 1, shuffled.
inline std::vector<std::int64_t> random_order(std::int64_t count, RandomBits& bits) {
    std::vector<std::int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    shuffle(std::span(order), bits);
    return order;
}

/// In [0, 1).
inline double uniform(RandomBits& bits) { return static_cast<double>(bits() >> 11) * 0x1p-53; }

/// By Box and Muller's method.
inline double standard_normal(RandomBits& bits) {
    const double radius = std::sqrt(-2 * std::log(1 - uniform(bits)));
    return radius * std::cos(2 * std::numbers::pi * uniform(bits));
}

}  // namespace mercer
