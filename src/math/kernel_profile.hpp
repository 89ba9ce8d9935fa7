#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>

#include "math/log2.hpp"
#include "math/metric.hpp"
#include "math/profile_table.hpp"

// A kernel is a profile φ applied to one number s per pair of packed points a and b: a radial profile if s is a
// distance, or else a function of their dot product.

namespace mercer {

/// With t = gain × s, and u = √t:
enum class ProfileShape : std::uint8_t {
    gaussian,     ///< 2^-t
    exponential,  ///< 2^-u
    matern32,     ///< (1 + u ln 2) 2^-u
    matern52,     ///< (1 + u ln 2 + (u ln 2)²/3) 2^-u
    rational,     ///< (1 + t)^-offset
    log_table,    ///< 2^table(t)
    table,        ///< table(t)
    parabola,     ///< max(0, 1 - t)
    cone,         ///< max(0, 1 - u)
    cosine,       ///< cos(π u / 2) if u < 1, else 0
    step,         ///< 1 if s ≤ offset, else 0
    linear,       ///< t
    polynomial,   ///< (t + offset)^degree
    sigmoid,      ///< tanh(t + offset)
};

/// Whether a profile is radial. It then falls from 1 towards 0, unless it is a user's. The others act on dot products.
constexpr bool decays(ProfileShape shape) { return shape <= ProfileShape::step; }
/// Whether it gets small without ever reaching 0.
constexpr bool has_tail(ProfileShape shape) { return shape <= ProfileShape::log_table; }

struct Profile {
    Metric metric = Metric::squared;
    ProfileShape shape = ProfileShape::gaussian;
    int degree = 0;
    double gain = 1;
    double offset = 0;
    ProfileTable table = {};
};

/// For x ≥ 0.
template <class T>
MERCER_PORTABLE T fast_sqrt(T x) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<T, float>) {
        asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
        return x;
    } else {
        // With y ≈ 1/√x to 20 bits and e = 1 - x y², the root is x y (1 + e/2 + 3e²/8). The clamp keeps y finite.
        double y = __hiloint2double(min(max(__double2hiint(x), 0x00100000), 0x7fefffff), 0);
        asm("rsqrt.approx.ftz.f64 %0, %0;" : "+d"(y));
        const double root = x * y;
        const double error = fma(-root, y, 1.0);
        return fma(root * error, fma(error, 0.375, 0.5), root);
    }
#else
    return std::sqrt(x);
#endif
}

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

/// One profile in one precision.
template <ProfileShape Shape, class T>
class ProfileFunction {
public:
    static constexpr ProfileShape shape = Shape;

    MERCER_PORTABLE explicit ProfileFunction(const Profile& profile)
        : gain_(static_cast<T>(profile.gain)),
          offset_(static_cast<T>(profile.offset)),
          degree_(profile.degree),
          table_(profile.table) {}

    MERCER_PORTABLE T value(T s) const {
        if (has_tail(Shape)) return factor(exponent(s)) * fast_exp2(exponent(s));
        if (Shape == ProfileShape::table) return table_.value(gain_ * s);
        if (Shape == ProfileShape::parabola) return largest(1 - gain_ * s, 0);
        if (Shape == ProfileShape::cone) return largest(1 - fast_sqrt(gain_ * s), 0);
        if (Shape == ProfileShape::cosine) return quarter_wave(-largest(-gain_ * s, -1));
        if (Shape == ProfileShape::step) return s <= offset_ ? 1 : 0;
        if (Shape == ProfileShape::linear) return gain_ * s;
        if (Shape == ProfileShape::polynomial) return integer_power(gain_ * s + offset_, degree_);
        return std::tanh(gain_ * s + offset_);
    }

    /// A profile with a tail is factor(e) 2^e for e = exponent(s), which keeps its digits where the value underflows.
    MERCER_PORTABLE T exponent(T s) const {
        if (Shape == ProfileShape::gaussian) return -gain_ * s;
        if (Shape == ProfileShape::rational) return -offset_ * fast_log2(1 + gain_ * s);
        if (Shape == ProfileShape::log_table) return table_.value(gain_ * s);
        // Rounded logarithms can leave the crossed metric just below 0.
        return Shape == ProfileShape::exponential ? -fast_sqrt(std::abs(gain_ * s)) : -bounded_root(s);
    }
    MERCER_PORTABLE static T factor(T e) {
        if (Shape == ProfileShape::matern32) return 1 - ln2 * e;
        return Shape == ProfileShape::matern52 ? 1 + e * (ln2 * ln2 / 3 * e - ln2) : 1;
    }

    /// The logarithm of a distance's profile, which keeps its digits where the value underflows.
    MERCER_PORTABLE T logarithm(T s) const {
        return has_tail(Shape) ? std::log(factor(exponent(s))) + ln2 * exponent(s) : std::log(value(s));
    }

    /// The derivative by t; 0 at a cusp. The cone and the cosine serve densities alone, which take no gradient.
    MERCER_PORTABLE T derivative(T s) const {
        if (has_tail(Shape)) {
            const T e = exponent(s);
            if (Shape == ProfileShape::gaussian) return -ln2 * fast_exp2(e);
            if (Shape == ProfileShape::rational) return -offset_ * fast_exp2(e) / (1 + gain_ * s);
            if (Shape == ProfileShape::log_table) return ln2 * fast_exp2(e) * table_derivative(s);
            if (Shape == ProfileShape::exponential) return e < 0 ? ln2 / 2 * fast_exp2(e) / e : 0;
            return -ln2 * ln2 * (Shape == ProfileShape::matern32 ? T(0.5) : (1 - ln2 * e) / 6) * fast_exp2(e);
        }
        if (Shape == ProfileShape::table) return table_derivative(s);
        if (Shape == ProfileShape::parabola) return gain_ * s < 1 ? -1 : 0;
        if (Shape == ProfileShape::polynomial) return degree_ * integer_power(gain_ * s + offset_, degree_ - 1);
        if (Shape == ProfileShape::sigmoid) {
            // sech² x = 4q / (1 + q)² with q = e^(-2|x|), which does not cancel as 1 - tanh² x does.
            const T q = fast_exp2(-2 / ln2 * std::abs(gain_ * s + offset_));
            return 4 * q / ((1 + q) * (1 + q));
        }
        return Shape == ProfileShape::linear ? 1 : 0;
    }

private:
    static constexpr T ln2 = std::numbers::ln2_v<T>;

    MERCER_PORTABLE static T largest(T a, T b) {
#ifdef __CUDA_ARCH__
        return fmax(a, b);
#else
        return a > b ? a : b;  // Unlike fmax, this vectorises.
#endif
    }

    /// A cubic has too few digits for this.
    MERCER_PORTABLE T table_derivative(T s) const { return static_cast<T>(table_.fine.derivative(gain_ * s)); }

    /// cos(π √t / 2) for t ≤ 1, as (1 - t) times a Taylor series, which keeps its digits near the root.
    MERCER_PORTABLE static T quarter_wave(T t) {
        constexpr std::array<double, 10> series = {-3.419461019595456e-15, 5.26020559053867e-13,
                                                   -6.513361059074086e-11, 6.321469473201112e-09,
                                                   -4.64766008408616e-07,  2.473727636465199e-05,
                                                   -8.945229984747746e-4,  0.019968957764878188,
                                                   -0.23370055013616983,   1};
        constexpr std::size_t first = sizeof(T) == sizeof(float) ? 4 : 0;
        auto value = static_cast<T>(series[first]);
        MERCER_UNROLL
        for (std::size_t i = first + 1; i < series.size(); ++i) value = value * t + static_cast<T>(series[i]);
        return (1 - t) * value;
    }

    /// u, kept finite so that no polynomial in it meets a tail of 0 as infinity.
    MERCER_PORTABLE T bounded_root(T s) const {
        constexpr T limit = sizeof(T) == sizeof(float) ? 1e36 : 1e300;
        return fast_sqrt(-largest(-gain_ * s, -limit));
    }

    T gain_;
    T offset_;
    int degree_;
    ProfileTable table_;
};

/// Calls `use(ProfileFunction<shape, T>(profile))` for the profile's shape, which must be one of those listed.
MERCER_EITHER_SIDE
template <class T, ProfileShape First, ProfileShape... Rest, class Use>
MERCER_PORTABLE decltype(auto) with_profile_among(const Profile& profile, Use&& use) {
    if constexpr (sizeof...(Rest) > 0) {
        if (profile.shape != First) return with_profile_among<T, Rest...>(profile, use);
    }
    return use(ProfileFunction<First, T>(profile));
}

MERCER_EITHER_SIDE
template <class T, class Use>
MERCER_PORTABLE decltype(auto) with_tailed_profile(const Profile& profile, Use&& use) {
    using enum ProfileShape;
    return with_profile_among<T, gaussian, exponential, matern32, matern52, rational, log_table>(profile, use);
}

MERCER_EITHER_SIDE
template <class T, class Use>
MERCER_PORTABLE decltype(auto) with_decaying_profile(const Profile& profile, Use&& use) {
    using enum ProfileShape;
    return with_profile_among<T, gaussian, exponential, matern32, matern52, rational, log_table, table, parabola, cone,
                              cosine, step>(profile, use);
}

MERCER_EITHER_SIDE
template <class T, class Use>
MERCER_PORTABLE decltype(auto) with_product_profile(const Profile& profile, Use&& use) {
    using enum ProfileShape;
    return with_profile_among<T, linear, polynomial, sigmoid>(profile, use);
}

/// log(e^a + e^b).
MERCER_PORTABLE double log_add(double a, double b) {
    const double larger = a > b ? a : b;
    return std::isinf(larger) ? larger : larger + std::log1p(std::exp(-std::abs(a - b)));
}

/// The value of any decaying profile, in float64.
MERCER_PORTABLE double decaying_value(const Profile& profile, double s) {
    return with_decaying_profile<double>(profile, [s](auto phi) { return phi.value(s); });
}

MERCER_PORTABLE double decaying_logarithm(const Profile& profile, double s) {
    return with_decaying_profile<double>(profile, [s](auto phi) { return phi.logarithm(s); });
}

}  // namespace mercer
