#include "mercer/matrix.hpp"

#include "core/checks.hpp"
#include "core/host_copy.hpp"
#include "core/system/host_memory.hpp"

namespace mercer {
namespace {

std::shared_ptr<void> allocate_matrix(DType dtype, Index rows, Index cols) {
    require(rows >= 0 && cols >= 0, "a matrix cannot be {} × {}", rows, cols);
    const double bytes = static_cast<double>(rows) * static_cast<double>(cols) * static_cast<double>(size_of(dtype));
    if (bytes > static_cast<double>(total_host_memory())) {
        throw OutOfMemory(fmt::format("a {} × {} matrix needs {}, and this machine has {}", rows, cols,
                                      readable_size(bytes), readable_size(total_host_memory())));
    }
    return allocate_host(rows * cols * size_of(dtype));
}

}  // namespace

Matrix::Matrix(DType dtype, Index rows, Index cols) : Matrix(allocate_matrix(dtype, rows, cols), dtype, rows, cols) {}

Matrix Matrix::copy_of(MatrixView source) {
    require(source.space().is_host(), "Matrix::copy_of takes a host view, not one on cuda:{}", source.space().gpu());
    Matrix copy(source.dtype(), source.rows(), source.cols());
    copy_on_host(source, {}, copy.mutable_view(), 1);
    return copy;
}

}  // namespace mercer
