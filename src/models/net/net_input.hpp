#pragma once

#include <algorithm>

#include "core/numeric.hpp"
#include "mercer/samples.hpp"
#include "ops/device/device_sparse.hpp"

namespace mercer {

/// Sparse rows on the device, and for training their transpose.
struct SparseInput {
    DeviceSparse rows;
    DeviceSparse features;
};

/// The rows that a first layer reads, on the device. It borrows them.
class NetInput {
public:
    NetInput() = default;
    /// `dense` is contiguous.
    NetInput(MatrixView dense) : dense_(dense), rows_{0, dense.rows()} {}
    NetInput(const SparseInput& sparse, Index rows) : sparse_(&sparse), rows_{0, rows} {}

    Index rows() const { return rows_.count; }
    MatrixView dense() const { return dense_.row_range(rows_.first, rows_.count); }
    /// Null if the rows are dense. Otherwise they are those from `first()`.
    const SparseInput* sparse() const { return sparse_; }
    Index first() const { return rows_.first; }

    NetInput part(Range rows) const {
        NetInput part = *this;
        part.rows_ = {rows_.first + rows.first, rows.count};
        return part;
    }

private:
    MatrixView dense_;
    const SparseInput* sparse_ = nullptr;
    Range rows_;
};

/// The numbers that a row takes up, on average. A sparse entry counts twice, for its column.
inline Index values_per_row(const Samples& x) {
    return x.sparse() != nullptr ? 2 + 2 * x.values().rows() / std::max<Index>(x.rows(), 1) : x.cols();
}

}  // namespace mercer
