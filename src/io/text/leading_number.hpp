#pragma once

#include <fast_float/fast_float.h>

#include <bit>
#include <cstdint>

namespace mercer::io {

/// Reads the number that starts at `at`, and returns where it ends, or `at` if there is none. Out of range, it gives
/// infinity or 0.
inline const char* read_leading_number(const char* at, const char* end, double& value) {
    // The library branches on the sign, which in real data no processor can predict.
    const std::uint64_t negative = at != end && *at == '-' ? 1 : 0;
    const char* const first = at + negative;
    if (first == end || *first == '-') return at;
    const char* const stop = fast_float::from_chars(first, end, value).ptr;
    value = std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) | negative << 63);
    return stop == first ? at : stop;
}

}  // namespace mercer::io
