#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "math/portable.hpp"

// 2^x without a special-function unit: with n = round(x), add n to the exponent field of
// 1 + f q(f) ≈ 2^f, where f = x - n. Adding `shifter` to x leaves n in the lowest bits.

namespace mercer {

template <class T>
struct Exp2;

template <>
struct Exp2<float> {
    using Bits = std::uint32_t;
    static constexpr int mantissa_bits = 23;
    static constexpr float shifter = 0x1.8p23F;
    static constexpr float lowest = -125;  ///< Below this the result counts as 0.
    /// q, highest power first. Minimax: relative error under 1e-7.
    static constexpr std::array<float, 5> series() {
        return {1.32647296e-3F, 9.67151299e-3F, 5.55073358e-2F, 2.40222424e-1F, 6.93147004e-1F};
    }
};

template <>
struct Exp2<double> {
    using Bits = std::uint64_t;
    static constexpr int mantissa_bits = 52;
    static constexpr double shifter = 0x1.8p52;
    static constexpr double lowest = -1021;
    /// Chebyshev interpolation: relative error under 3e-16.
    static constexpr std::array<double, 10> series() {
        return {7.0725859492692237e-9, 1.0208690299958306e-7, 1.321544258792169e-6,  1.5252657260200837e-5,
                1.540353044173605e-4,  1.3333558230164974e-3, 9.6181291076068885e-3, 5.5504108664447719e-2,
                2.4022650695910098e-1, 6.9314718055994998e-1};
    }
};

/// 2^x by multiply-adds alone, for x whose result is a normal number.
template <class T>
MERCER_PORTABLE T series_exp2(T x) {
    using E = Exp2<T>;
    using Bits = typename E::Bits;
    const T shifted = x + E::shifter;
    const T fraction = x - (shifted - E::shifter);
    constexpr auto series = E::series();
    T value = series[0];
    MERCER_UNROLL
    for (std::size_t i = 1; i < series.size(); ++i) value = value * fraction + series[i];
    value = value * fraction + 1;
    return std::bit_cast<T>(std::bit_cast<Bits>(value) + (std::bit_cast<Bits>(shifted) << E::mantissa_bits));
}

/// 2^x short of overflow, and 0 where that is subnormal.
template <class T>
MERCER_PORTABLE T fast_exp2(T x) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<T, float>) {
        asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
        return x;
    } else
#endif
    {
        const T power = series_exp2(x);
        return x < Exp2<T>::lowest ? 0 : power;
    }
}

}  // namespace mercer
