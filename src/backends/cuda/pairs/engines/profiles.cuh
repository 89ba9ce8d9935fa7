#pragma once

#include <type_traits>

#include "backends/cuda/pairs/pairs.hpp"

// Kernel profiles, applied in place to the four values that a thread holds of a 16 × 8 tile.

namespace mercer::cuda {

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

/// The polynomial profile, with one loop over the degree for all four values.
template <class T>
struct Power {
    T gain;
    T offset;
    int degree;

    __device__ void operator()(T (&s)[4]) const {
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
    }
};

/// The float32 sigmoid profile in half the instructions of the library's tanh. With t the argument over 7, cut off at
/// ±1, it is t (a + P(t²) / Q(t²)): a minimax fit whose relative error is under 2e-6.
struct RationalSigmoid {
    float gain;
    float offset;

    __device__ explicit RationalSigmoid(const Profile& profile)
        : gain(static_cast<float>(profile.gain / 7)), offset(static_cast<float>(profile.offset / 7)) {}

    __device__ float value(float s) const {
        float t = fma(gain, s, offset);
#if __CUDA_ARCH__ >= 860
        asm("min.NaN.xorsign.abs.f32 %0, %0, 1.0;" : "+f"(t));
#elif __CUDA_ARCH__ >= 800
        asm("min.NaN.f32 %0, %0, 1.0; max.NaN.f32 %0, %0, -1.0;" : "+f"(t));
#else
        if (fabsf(t) > 1) t = copysignf(1, t);
#endif
        const float u = t * t;
        float inverse = fma(fma(u + 2.99800125F, u, 1.32061696F), u, 0.0590331696F);
        asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(inverse));
        return t * fma(fma(fma(1.69272949F, u, 2.23846699F), u, 0.4017637F), inverse, 0.194264696F);
    }
};

/// Which profiles a kernel is compiled for. The factored Gaussian stands alone: a choice at run time costs registers.
enum class Kind : std::uint8_t { distance, guarded, pair_factor, dot_product };

/// Calls `use(profile)` with the job's profile as a function object. With `OneSum` the profile is most of the work.
template <class T, Kind kind, bool OneSum = false, class Use>
__device__ __forceinline__ void with_profile(const Profile& profile, Use use) {
    const auto each = [&](auto phi) {
        use([=](T(&s)[4]) {
            for (T& value : s) value = phi.value(value);
        });
    };
    if constexpr (kind == Kind::distance) {
        with_decaying_profile<T>(profile, each);
    } else if constexpr (kind == Kind::guarded) {
        // A distance from a product may lie just below 0. Here its magnitude costs no instruction.
        with_decaying_profile<T>(profile, [&](auto phi) {
            use([=](T(&s)[4]) {
                for (T& value : s) value = phi.value(fabs(value));
            });
        });
    } else if constexpr (kind == Kind::pair_factor) {
        use(PairFactor<OneSum>{});
    } else if (profile.shape == ProfileShape::linear) {
        each(ProfileFunction<ProfileShape::linear, T>(profile));
    } else if (profile.shape == ProfileShape::sigmoid) {
        // A stored value may be weighed a million times over, so it keeps every digit.
        constexpr bool approximates = OneSum && std::is_same_v<T, float>;
        using Sigmoid = std::conditional_t<approximates, RationalSigmoid, ProfileFunction<ProfileShape::sigmoid, T>>;
        each(Sigmoid(profile));
    } else if (profile.degree == 2 || profile.degree == 3) {
        const auto gain = static_cast<T>(profile.gain);
        const auto offset = static_cast<T>(profile.offset);
        use([=, cubic = profile.degree == 3](T(&s)[4]) {
            for (T& value : s) {
                const T base = fma(gain, value, offset);
                value = base * base;
                if (cubic) value *= base;
            }
        });
    } else {
        use(Power<T>{static_cast<T>(profile.gain), static_cast<T>(profile.offset), profile.degree});
    }
}

}  // namespace mercer::cuda
