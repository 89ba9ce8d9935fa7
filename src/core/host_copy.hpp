#pragma once

#include <span>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer {

/// to(i, :) = from(rows[i], :), or from(i, :) if `rows` is empty. Converts the type and follows any strides.
void copy_on_host(MatrixView from, std::span<const Index> rows, MutableMatrixView to, int threads);

/// A copy of the listed rows of a host matrix, in its type.
inline Matrix rows_at(MatrixView from, std::span<const Index> rows, int threads = 1) {
    Matrix chosen(from.dtype(), std::ssize(rows), from.cols());
    copy_on_host(from, rows, chosen.mutable_view(), threads);
    return chosen;
}

/// The same for a vector or a span. An empty one stands for an absent column, and stays empty.
template <class Values>
std::vector<typename Values::value_type> values_at(const Values& values, std::span<const Index> rows) {
    std::vector<typename Values::value_type> chosen;
    if (values.empty()) return chosen;
    chosen.reserve(rows.size());
    for (const Index row : rows) chosen.push_back(values[row]);
    return chosen;
}

}  // namespace mercer
