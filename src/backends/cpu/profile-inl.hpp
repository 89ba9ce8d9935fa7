// Kernel profiles on vectors. Highway includes this file once per instruction set, so its guard toggles.
#if defined(MERCER_CPU_PROFILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef MERCER_CPU_PROFILE_INL
#undef MERCER_CPU_PROFILE_INL
#else
#define MERCER_CPU_PROFILE_INL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "math/exp2.hpp"

HWY_BEFORE_NAMESPACE();
namespace mercer::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// 2^x for x up to the type's largest exponent, and 0 where it would be subnormal.
template <class D, class V>
HWY_INLINE V power_of_two(D d, V x) {
    using E = Exp2<hn::TFromD<D>>;
    const hn::RebindToSigned<D> bits;
    const V shifted = hn::Add(x, hn::Set(d, E::shifter));
    const V fraction = hn::Sub(x, hn::Sub(shifted, hn::Set(d, E::shifter)));
    constexpr auto series = E::series();
    V value = hn::Set(d, series[0]);
    for (std::size_t i = 1; i < series.size(); ++i) value = hn::MulAdd(value, fraction, hn::Set(d, series[i]));
    value = hn::MulAdd(value, fraction, hn::Set(d, 1));
    const auto scaled = hn::Add(hn::BitCast(bits, value), hn::ShiftLeft<E::mantissa_bits>(hn::BitCast(bits, shifted)));
    return hn::IfThenZeroElse(hn::Lt(x, hn::Set(d, E::lowest)), hn::BitCast(d, scaled));
}

template <class D, class V>
HWY_INLINE V whole_power(D d, V base, int degree) {
    V result = hn::Set(d, 1);
    for (; degree > 0; degree /= 2) {
        if (degree % 2 == 1) result = hn::Mul(result, base);
        base = hn::Mul(base, base);
    }
    return result;
}

}  // namespace mercer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
