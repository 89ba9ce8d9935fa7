#pragma once

#include <string_view>

#include "core/context_impl.hpp"
#include "ops/device/backend.hpp"

namespace mercer {

/// Throws `InvalidArgument`, naming the row, if a contiguous host matrix holds NaN or infinity.
void require_finite_rows(MatrixView rows, std::string_view name);

/// A column of ones that takes no memory, and does not raise the precision of a result.
inline MatrixView column_of_ones(Index rows) {
    static constexpr float one = 1;
    return {&one, DType::float32, rows, 1, 0, 0};
}

/// A copy on the host of at least one row and one column, from the host or from the back end's device.
Matrix host_copy(const Backend& backend, MatrixView rows, DType dtype, std::string_view name);
/// The same, with no NaN or infinity.
Matrix checked_host_copy(const Backend& backend, MatrixView rows, DType dtype, std::string_view name);

/// The rows of all the ranks, for a model that keeps every row. Each rank's are checked before they leave it, so that
/// an error names the rank and its own row. In one process they are the given rows, unchecked and where they are.
class PooledRows {
public:
    PooledRows(const Context::Impl& context, MatrixView local_rows, std::string_view name);
    operator MatrixView() const { return view_; }

private:
    Matrix storage_;
    MatrixView view_;
};

/// Throws `OutOfMemory` unless the budget has room for something that cannot be cut into pieces.
void require_room(const Backend& backend, Index bytes, std::string_view purpose);

/// How many rows to take at a time: at least one, and no more than fill a quarter of the budget or a slice of time.
Index rows_at_once(const Backend& backend, Index bytes_per_row, double operations_per_row = 1);

}  // namespace mercer
