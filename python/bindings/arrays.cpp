#include "arrays.hpp"

#include <array>
#include <cstddef>

#include "mercer/error.hpp"

namespace mercer::python {
namespace {

DType dtype_of_array(const nb::ndarray<nb::ro>& array) {
    if (array.dtype() == nb::dtype<float>()) return DType::float32;
    if (array.dtype() == nb::dtype<double>()) return DType::float64;
    throw InvalidArgument("the array must hold float32 or float64");
}

MemorySpace space_of(const nb::ndarray<nb::ro>& array) {
    switch (array.device_type()) {
        case nb::device::cpu::value:
            return {};
        case nb::device::cuda::value:
        case nb::device::cuda_managed::value:
            return MemorySpace::cuda(array.device_id());
        default:
            throw InvalidArgument("the array must be in host memory or on a CUDA device");
    }
}

MatrixView view_of(const nb::ndarray<nb::ro>& array) {
    if (array.ndim() != 1 && array.ndim() != 2) throw InvalidArgument("the array must have one or two dimensions");
    const bool is_vector = array.ndim() == 1;
    const Index cols = is_vector ? 1 : array.shape_ptr()[1];
    const Index col_stride = is_vector ? 1 : array.stride(1);
    return {array.data(), dtype_of_array(array), array.shape_ptr()[0], cols, array.stride(0),
            col_stride,   space_of(array)};
}

nb::dlpack::dtype dlpack_type_of(DType dtype) {
    return dtype == DType::float32 ? nb::dtype<float>() : nb::dtype<double>();
}

template <class Array, class Void>
nb::any wrap(Void* data, nb::dlpack::dtype dtype, MatrixView like, nb::handle owner) {
    const std::array shape = {static_cast<std::size_t>(like.rows()), static_cast<std::size_t>(like.cols())};
    const MemorySpace space = like.space();
    const int device_type = space.is_host() ? nb::device::cpu::value : nb::device::cuda::value;
    return untyped(
        Array(data, shape.size(), shape.data(), owner, nullptr, dtype, device_type, space.is_host() ? 0 : space.gpu())
            .cast());
}

nb::any wrap_result(void* data, nb::dlpack::dtype dtype, MatrixView like, nb::handle owner) {
    return like.space().is_host() ? wrap<nb::ndarray<nb::numpy>>(data, dtype, like, owner)
                                  : wrap<nb::ndarray<nb::array_api>>(data, dtype, like, owner);
}

}  // namespace

BorrowedMatrix::BorrowedMatrix(nb::ndarray<nb::ro> array) : array_(std::move(array)), view_(view_of(array_)) {}

nb::any to_python(Matrix matrix) {
    const auto [owned, owner] = into_capsule(std::move(matrix));
    return wrap_result(owned->mutable_view().data(), dlpack_type_of(owned->dtype()), *owned, owner);
}

nb::any to_python(std::shared_ptr<Index> integers, MatrixView like) {
    const auto [owned, owner] = into_capsule(std::move(integers));
    return wrap_result(owned->get(), nb::dtype<Index>(), like, owner);
}

nb::any to_python(SparseMatrix matrix) {
    const auto [owned, capsule] = into_capsule(std::move(matrix));
    const SparseView& view = owned->view();
    const nb::handle owner = capsule;
    const auto vector = [owner](const void* data, std::size_t size, nb::dlpack::dtype dtype) {
        return nb::ndarray<nb::numpy>(const_cast<void*>(data), {size}, owner, {}, dtype).cast();
    };
    return untyped(nb::make_tuple(vector(view.values.data(), view.columns.size(), dlpack_type_of(view.values.dtype())),
                                  vector(view.columns.data(), view.columns.size(), nb::dtype<std::int32_t>()),
                                  vector(view.row_starts.data(), view.row_starts.size(), nb::dtype<Index>())));
}

nb::any read_only_view(MatrixView matrix, nb::handle owner) {
    return wrap<nb::ndarray<nb::numpy, nb::ro>>(matrix.data(), dlpack_type_of(matrix.dtype()), matrix, owner);
}

void bind_arrays(nb::module_& module) {
    nb::class_<BorrowedMatrix>(module, "BorrowedMatrix")
        .def(nb::init<nb::ndarray<nb::ro>>(), nb::arg("array").noconvert(),
             nb::sig("def __init__(self, array: object) -> None"));
    nb::class_<BorrowedSamples>(module, "BorrowedSamples")
        .def(nb::init<const BorrowedMatrix&>())
        .def(nb::init<const HostVector<Index>&, const HostVector<std::int32_t>&, const BorrowedMatrix&, Index>());
}

}  // namespace mercer::python
