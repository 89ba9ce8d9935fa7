#pragma once

#include <span>

#include "mercer/matrix.hpp"

namespace mercer {

/// to(i, :) = from(rows[i], :), or from(i, :) if `rows` is empty. Converts the type and follows any strides.
void copy_on_host(MatrixView from, std::span<const Index> rows, MutableMatrixView to, int threads);

}  // namespace mercer
