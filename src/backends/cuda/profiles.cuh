#pragma once

#include <type_traits>

#include "backends/cuda/pairs.hpp"
#include "math/exp2.hpp"

// Kernel profiles, applied in place to the four values that a thread holds of a 16 × 8 tile.

namespace mercer::cuda {

/// 2^x on the multiply-add units, for x whose result is a normal number.
template <class T>
__device__ T series_exp2(T x) {
    using E = Exp2<T>;
    const T shifted = x + E::shifter;
    const T fraction = x - (shifted - E::shifter);
    constexpr auto series = E::series();
    T value = series[0];
#pragma unroll
    for (int i = 1; i < series.size(); ++i) value = fma(value, fraction, series[i]);
    value = fma(value, fraction, T(1));
    if constexpr (std::is_same_v<T, float>) {
        return __uint_as_float(__float_as_uint(value) + (__float_as_uint(shifted) << E::mantissa_bits));
    } else {
        const unsigned exponent = static_cast<unsigned>(__double2loint(shifted)) << (E::mantissa_bits - 32);
        return __hiloint2double(__double2hiint(value) + static_cast<int>(exponent), __double2loint(value));
    }
}

/// 2^x short of overflow, and 0 where that is subnormal.
__device__ inline float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
__device__ inline double fast_exp2(double x) { return x < Exp2<double>::lowest ? 0 : series_exp2(x); }

/// 2^s: the part of a Gaussian by products that depends on the pair. The error bound keeps s far from overflow.
/// Where the special-function units bound the speed, the multiply-add units take one value in four.
template <bool ShareWork>
struct PairFactor {
    __device__ void operator()(float (&s)[4]) const {
        for (int e = 0; e < 4; ++e) s[e] = ShareWork && e == 3 ? series_exp2(s[e]) : fast_exp2(s[e]);
    }
    __device__ void operator()(double (&s)[4]) const {
        for (double& value : s) value = series_exp2(value);
    }
};

/// Which profiles a kernel is compiled for. The Gaussians stand alone, because a choice at run time costs registers.
enum class Kind : std::uint8_t { distance, pair_factor, dot_product };

/// Calls `use(profile)` with the job's profile as a function object.
template <class T, Kind kind, bool ShareWork = false, class Use>
__device__ __forceinline__ void with_profile(const Profile& profile, Use use) {
    [[maybe_unused]] const auto gain = static_cast<T>(profile.gain);
    [[maybe_unused]] const auto offset = static_cast<T>(profile.offset);
    if constexpr (kind == Kind::distance) {
        use([=](T(&s)[4]) {
            for (T& value : s) value = fast_exp2(gain * value);
        });
    } else if constexpr (kind == Kind::pair_factor) {
        use(PairFactor<ShareWork>{});
    } else if (profile.family == Family::linear) {
        use([=](T(&s)[4]) {
            for (T& value : s) value *= gain;
        });
    } else if (profile.family == Family::sigmoid) {
        use([=](T(&s)[4]) {
            for (T& value : s) value = tanh(fma(gain, value, offset));
        });
    } else {
        use([=, degree = profile.degree](T(&s)[4]) {
            T base[4];
            for (int e = 0; e < 4; ++e) {
                base[e] = fma(gain, s[e], offset);
                s[e] = 1;
            }
#pragma unroll 1
            for (int bits = degree; bits > 0; bits /= 2) {
                for (int e = 0; e < 4; ++e) {
                    if (bits % 2 == 1) s[e] *= base[e];
                    base[e] *= base[e];
                }
            }
        });
    }
}

}  // namespace mercer::cuda
