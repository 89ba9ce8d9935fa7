#pragma once

#include <cstdint>

#include "io/text/input.hpp"
#include "mercer/matrix.hpp"

namespace mercer::io {

/// What an IDX or .npy file says of its array. Every dimension after the first is flattened.
struct ArrayHeader {
    bool is_npy = false;
    char kind = 'f';  ///< As NumPy has it: float, int, unsigned or bool.
    int element_size = 0;
    bool big_endian = false;
    bool by_columns = false;
    int dimensions = 0;
    Index rows = 0;
    double cols = 1;  ///< In floating point, so that a damaged shape cannot overflow.

    double bytes() const { return static_cast<double>(rows) * cols * element_size; }
    /// Element `index` of `data`.
    double element(const char* data, Index index) const;
};

/// Reads from the start of the file up to its data. Throws `FormatError`.
ArrayHeader read_array_header(Input& input);

}  // namespace mercer::io
