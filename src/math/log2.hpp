#pragma once

#include <numbers>

#include "math/exp2.hpp"

namespace mercer {

/// log₂ x for x ≥ 1, in a form that vectorises. With x = 2^n m for m near 1, and z = (m - 1) / (m + 1), it is
/// n + 2 (z + z³/3 + z⁵/5 + ...) / ln 2.
template <class T>
MERCER_PORTABLE T fast_log2(T x) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<T, float>) {
        asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
        return x;
    } else
#endif
    {
        using E = Exp2<T>;
        using Bits = typename E::Bits;
        const Bits n = (std::bit_cast<Bits>(x) - std::bit_cast<Bits>(std::numbers::sqrt2_v<T> / 2)) >> E::mantissa_bits;
        const T m = std::bit_cast<T>(std::bit_cast<Bits>(x) - (n << E::mantissa_bits));
        const T z = (m - 1) / (m + 1);
        T series = 0;
        MERCER_UNROLL
        for (int power = std::is_same_v<T, float> ? 7 : 19; power > 0; power -= 2) {
            series = series * (z * z) + static_cast<T>(2 * std::numbers::log2e / power);
        }
        return (std::bit_cast<T>(std::bit_cast<Bits>(E::shifter) + n) - E::shifter) + z * series;
    }
}

}  // namespace mercer
