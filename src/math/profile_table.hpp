#pragma once

#include <bit>
#include <type_traits>

#include "math/exp2.hpp"

// A function of t ≥ 0 as a piecewise polynomial. Every octave of t is cut into the same number of equal pieces, so the
// leading bits of t name its piece, and the others give its place x in [-1, 1) there.

namespace mercer {

/// One polynomial in x, lowest power first.
template <class T>
struct alignas(16) Piece {
    static constexpr int terms = std::is_same_v<T, float> ? 4 : 12;

    T coefficients[terms];
};

template <class T>
struct Pieces {
    using Bits = typename Exp2<T>::Bits;
    static constexpr int mantissa_bits = Exp2<T>::mantissa_bits;

    /// The first and the last are constants, which serve every t beyond them.
    const Piece<T>* on_host = nullptr;
    const Piece<T>* on_gpu = nullptr;
    int piece_bits = 0;  ///< An octave has 2^piece_bits pieces.
    int first = 0;       ///< The leading bits of the first piece.
    int last = 0;        ///< The index of the last.

    MERCER_PORTABLE int leading_bits(T t) const {
        return static_cast<int>(std::bit_cast<std::make_signed_t<Bits>>(t) >> (mantissa_bits - piece_bits));
    }

    MERCER_PORTABLE int index_of(T t) const {
        const int index = leading_bits(t) - first;
        const int within = index < last ? index : last;
        return within > 0 ? within : 0;
    }

    MERCER_PORTABLE T place_of(T t) const {
        const Bits within = std::bit_cast<Bits>(t) & mantissa >> piece_bits;
        const auto halves = static_cast<T>(2 << piece_bits);
        return std::bit_cast<T>(within | std::bit_cast<Bits>(halves)) - (halves + 1);
    }

    MERCER_PORTABLE static T polynomial(const Piece<T>& piece, T x) {
        T sum = piece.coefficients[Piece<T>::terms - 1];
        MERCER_UNROLL
        for (int i = Piece<T>::terms - 2; i >= 0; --i) sum = sum * x + piece.coefficients[i];
        return sum;
    }

    MERCER_PORTABLE T value(T t) const { return polynomial(piece(index_of(t)), place_of(t)); }

    MERCER_PORTABLE T derivative(T t) const {
        const int index = index_of(t);
        if (index == 0 || index == last) return 0;
        const Piece<T> polynomial = piece(index);
        const T x = place_of(t);
        T sum = 0;
        MERCER_UNROLL
        for (int i = Piece<T>::terms - 1; i > 0; --i) sum = sum * x + static_cast<T>(i) * polynomial.coefficients[i];
        return sum * static_cast<T>(2 << piece_bits) / std::bit_cast<T>(std::bit_cast<Bits>(t) & ~mantissa);
    }

private:
    static constexpr Bits mantissa = (Bits{1} << mantissa_bits) - 1;

#ifdef __CUDA_ARCH__
    __device__ __forceinline__ Piece<T> piece(int index) const {
        using Word = std::conditional_t<std::is_same_v<T, float>, float4, double2>;
        struct {
            Word words[sizeof(Piece<T>) / sizeof(Word)];
        } loaded;
        const auto* from = reinterpret_cast<const Word*>(on_gpu + index);
        for (Word& word : loaded.words) word = __ldg(from++);
        return std::bit_cast<Piece<T>>(loaded);
    }
#else
    MERCER_PORTABLE const Piece<T>& piece(int index) const { return on_host[index]; }
#endif
};

/// The same function for each precision.
struct ProfileTable {
    Pieces<float> single;
    Pieces<double> fine;

    MERCER_PORTABLE float value(float t) const { return single.value(t); }
    MERCER_PORTABLE double value(double t) const { return fine.value(t); }
};

}  // namespace mercer
