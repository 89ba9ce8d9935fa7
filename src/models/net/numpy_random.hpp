#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <utility>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer {

/// Draws what NumPy's `RandomState` does, so that a seed gives a network the start and the shuffles of scikit-learn's.
class NumpyRandom {
public:
    explicit NumpyRandom(std::uint32_t seed) : bits_(seed) {}

    /// In [0, 1), from 27 bits and 26 more.
    double uniform() {
        const auto high = static_cast<double>(bits_() >> 5);
        return (high * 0x1p26 + static_cast<double>(bits_() >> 6)) * 0x1p-53;
    }

    /// By Box and Muller's method, which is not NumPy's.
    double normal() {
        const double radius = std::sqrt(-2 * std::log(1 - uniform()));
        return radius * std::cos(2 * std::numbers::pi * uniform());
    }

    /// `values` in the order of `permutation(len(values))`.
    void shuffle(std::vector<Index>& values) {
        for (std::size_t count = values.size(); count > 1; --count) std::swap(values[count - 1], values[below(count)]);
    }

private:
    std::uint64_t below(std::uint64_t count) {
        const std::uint64_t mask = std::bit_ceil(count) - 1;
        for (;;) {
            const std::uint64_t high = mask >> 32 == 0 ? 0 : std::uint64_t{bits_()} << 32;
            if (const std::uint64_t value = (high | bits_()) & mask; value < count) return value;
        }
    }

    // std::mt19937 in words of 32 bits, which vectorise where its own of 64 do not.
    std::mersenne_twister_engine<std::uint32_t, 32, 624, 397, 31, 0x9908b0df, 11, 0xffffffff, 7, 0x9d2c5680, 15,
                                 0xefc60000, 18, 1812433253>
        bits_;
};

}  // namespace mercer
