#pragma once

#include <fast_float/fast_float.h>

namespace mercer::io {

/// Reads the number that starts at `at`, and returns where it ends, or `at` if there is none. Out of range, it gives
/// infinity or 0.
inline const char* read_leading_number(const char* at, const char* end, double& value) {
    return fast_float::from_chars(at, end, value).ptr;
}

}  // namespace mercer::io
