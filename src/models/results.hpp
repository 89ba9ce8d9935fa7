#pragma once

#include <initializer_list>

#include "core/checks.hpp"
#include "ops/device/backend.hpp"

// A result lives on the GPU if an input does.

namespace mercer {

/// The GPU that holds some of the inputs, or the host if none does.
inline MemorySpace common_space(std::initializer_list<MatrixView> inputs) {
    MemorySpace common;
    for (const MatrixView input : inputs) {
        if (input.space().is_host()) continue;
        require(common.is_host() || common == input.space(), "the inputs are on cuda:{} and cuda:{}; move them to one",
                common.gpu(), input.space().gpu());
        common = input.space();
    }
    return common;
}

/// An uninitialised matrix for the caller. `space` is the host, or that of the back end.
inline Matrix new_result(const Backend& backend, DType dtype, Index rows, Index cols, MemorySpace space) {
    return space.is_host() ? Matrix(dtype, rows, cols) : backend.allocate_result(dtype, rows, cols);
}

/// Such a matrix with these values, which may be on the device.
inline Matrix as_result(const Backend& backend, MatrixView values, DType dtype, MemorySpace space) {
    Matrix result = new_result(backend, dtype, values.rows(), values.cols(), space);
    backend.copy(values, result.mutable_view());
    backend.finish();
    return result;
}

}  // namespace mercer
