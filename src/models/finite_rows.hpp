#pragma once

#include <algorithm>

#include "models/host_rows.hpp"
#include "ops/pairs/point_set.hpp"

namespace mercer {

/// Throws `InvalidArgument`, naming the row, if rows on the host or the device hold NaN or infinity. It copies only a
/// chunk at a time. Returns the largest squared length of a row.
inline double require_finite(const Backend& backend, MatrixView rows, std::string_view name) {
    const Index step = rows_at_once(backend, rows.cols() * size_of(rows.dtype()));
    double largest = 0;
    for (Index first = 0; first < rows.rows(); first += step) {
        const Matrix chunk =
            backend.resident(rows.row_range(first, piece_at(first, step, rows.rows()).count), rows.dtype());
        largest = std::max(largest, checked_spread(backend, chunk, nullptr, {name, first}).largest);
    }
    return largest;
}

}  // namespace mercer
