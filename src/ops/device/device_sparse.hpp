#pragma once

#include <cstdint>

#include "mercer/sparse.hpp"
#include "ops/device/backend.hpp"

namespace mercer {

/// Compressed sparse rows on a device, as a task takes them.
struct SparseRows {
    const Index* starts = nullptr;
    const std::int32_t* columns = nullptr;
    MatrixView values;
};

/// A copy of sparse rows in a device's memory.
class DeviceSparse {
public:
    DeviceSparse() = default;
    DeviceSparse(const Backend& backend, const SparseView& x)
        : starts_(backend, x.row_starts),
          columns_(backend, x.columns),
          values_(backend.scratch_matrix(x.values.dtype(), x.values.rows(), 1)) {
        backend.copy(x.values, values_.mutable_view());
    }
    DeviceSparse(const Backend& backend, const SparseMatrix& x) : DeviceSparse(backend, x.view()) {}

    SparseRows view() const { return {starts_.data(), columns_.data(), values_}; }

private:
    DeviceArray<Index> starts_;
    DeviceArray<std::int32_t> columns_;
    Matrix values_;
};

}  // namespace mercer
