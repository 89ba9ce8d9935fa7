#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "math/portable.hpp"
#include "mercer/matrix.hpp"

namespace mercer {

/// The number s that a kernel makes of two packed points a and b.
enum class Metric : std::uint8_t {
    squared,        ///< s = Σ (a_k - b_k)²
    split_squared,  ///< The same, where each coordinate is the sum of two neighbours: its rounding, and the rest.
    absolute,       ///< s = Σ |a_k - b_k|
    chi2,           ///< s = Σ (a_k - b_k)² / (a_k + b_k), for coordinates that are not negative.
    crossed,        ///< s = Σ (a_2k - b_2k)(a_2k+1 - b_2k+1)
    product,        ///< s = Σ a_k b_k
};

constexpr bool is_euclidean(Metric metric) { return metric <= Metric::split_squared; }
/// Whether a term of s takes two neighbouring coordinates.
constexpr bool takes_pairs(Metric metric) { return metric == Metric::split_squared || metric == Metric::crossed; }

/// (a - b) / (a + b), and 0 where both are 0.
template <class T>
MERCER_PORTABLE T contrast(T a, T b) {
    const T sum = a + (b + std::numeric_limits<T>::min());
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<T, float>) {
        return __fdividef(a - b, sum);
    } else
#endif
        return (a - b) / sum;
}

/// The derivative by a of one term of the absolute or chi² metric; 0 at a cusp.
template <Metric metric, class T>
MERCER_PORTABLE T term_derivative(T a, T b) {
    static_assert(metric == Metric::absolute || metric == Metric::chi2);
    if (metric == Metric::chi2) return contrast(a, b) * (2 - contrast(a, b));
    return (a > b ? T{1} : T{0}) - (a < b ? T{1} : T{0});
}

/// A distance between row i of `a` and row j of `b`, plainly and in float64.
MERCER_PORTABLE double distance_between(Metric metric, const MatrixView& a, Index i, const MatrixView& b, Index j) {
    double sum = 0;
    for (Index k = 0; k < a.cols(); ++k) {
        const double difference = a(i, k) - b(j, k);
        if (metric == Metric::squared) sum += difference * difference;
        if (metric == Metric::absolute) sum += std::abs(difference);
        if (metric == Metric::chi2) sum += difference * contrast(a(i, k), b(j, k));
        if (metric == Metric::crossed) sum += difference * (a(i, k ^ 1) - b(j, k ^ 1)) / 2;
    }
    return sum;
}

}  // namespace mercer
