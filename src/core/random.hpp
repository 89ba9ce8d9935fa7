#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <utility>

namespace mercer {

/// The standard fixes this engine's output, but not what its distributions and `std::shuffle` make of it. So those are
/// written here, and a seed means the same with every compiler.
using RandomBits = std::mt19937_64;

template <class T>
void shuffle(std::span<T> values, RandomBits& bits) {
    for (std::size_t i = values.size(); i > 1; --i) std::swap(values[i - 1], values[bits() % i]);
}

}  // namespace mercer
