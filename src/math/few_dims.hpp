#pragma once

#include <cstdint>
#include <type_traits>

#include "math/portable.hpp"

namespace mercer {

/// Up to this many coordinates of a point fit in registers.
inline constexpr int few_dims = 4;

/// Calls use(std::integral_constant<int, dims>()), for 1 to `few_dims`, so that its loops unroll.
MERCER_EITHER_SIDE
template <int Dims = 1, class Use>
MERCER_PORTABLE decltype(auto) with_few_dims(std::int64_t dims, const Use& use) {
    if constexpr (Dims < few_dims) {
        if (dims > Dims) return with_few_dims<Dims + 1>(dims, use);
    }
    return use(std::integral_constant<int, Dims>());
}

}  // namespace mercer
