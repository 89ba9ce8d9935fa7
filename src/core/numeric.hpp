#pragma once

#include <compare>
#include <limits>
#include <numeric>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

constexpr Index divide_up(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return divide_up(count, unit) * unit; }

/// Rows first, ..., first + count - 1.
struct Range {
    Index first = 0;
    Index count = 0;

    constexpr Index end() const { return first + count; }
    constexpr auto operator<=>(const Range&) const = default;
};

inline std::vector<Index> numbers_in(Range range) {
    std::vector<Index> numbers(range.count);
    std::iota(numbers.begin(), numbers.end(), range.first);
    return numbers;
}

/// The piece of 0, ..., total - 1 that starts at `first` and holds at most `size`.
constexpr Range piece_at(Index first, Index size, Index total) {
    return {first, total - first < size ? total - first : size};
}

/// Part number `index` of `count` rows that are split into `ways` nearly equal parts.
constexpr Range share_of(Index count, Index ways, Index index) {
    const Index first = count * index / ways;
    return {first, count * (index + 1) / ways - first};
}

constexpr double epsilon_of(DType dtype) { return dtype == DType::float32 ? 0x1p-23 : 0x1p-52; }

/// float32 only if both are.
constexpr DType common_dtype(DType a, DType b) { return a == b ? a : DType::float64; }

/// Calls `function(T{})` with the C++ type that `dtype` names.
template <class Function>
decltype(auto) with_type(DType dtype, Function&& function) {
    return dtype == DType::float32 ? function(float{}) : function(double{});
}

}  // namespace mercer
