#pragma once

#include <string_view>

#include "ops/backend.hpp"

namespace mercer {

/// Throws `InvalidArgument`, naming the row, if a contiguous host matrix holds NaN or infinity.
void require_finite_rows(MatrixView rows, std::string_view name);

/// A copy on the host of at least one row and one column, from the host or from the back end's device.
Matrix host_copy(const Backend& backend, MatrixView rows, DType dtype, std::string_view name);
/// The same, with no NaN or infinity.
Matrix checked_host_copy(const Backend& backend, MatrixView rows, DType dtype, std::string_view name);

/// Throws `OutOfMemory` unless the budget has room for something that cannot be cut into pieces.
void require_room(const Backend& backend, Index bytes, std::string_view purpose);

/// How many rows to take at a time: at least one, and no more than fill a quarter of the budget or a slice of time.
Index rows_at_once(const Backend& backend, Index bytes_per_row, double operations_per_row = 1);

}  // namespace mercer
