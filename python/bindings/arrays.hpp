#pragma once

#include <nanobind/ndarray.h>
#include <nanobind/typing.h>

#include <span>
#include <utility>
#include <vector>

#include "bindings.hpp"
#include "mercer/matrix.hpp"
#include "mercer/samples.hpp"
#include "mercer/sparse.hpp"

// Arrays cross in both directions without a copy.

namespace mercer::python {

/// A view of a NumPy array or a DLPack capsule, which it keeps alive. A vector is seen as one column.
class BorrowedMatrix {
public:
    explicit BorrowedMatrix(nb::ndarray<nb::ro> array);
    MatrixView view() const { return view_; }

private:
    nb::ndarray<nb::ro> array_;
    MatrixView view_;
};

template <class T>
using HostVector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
std::span<const T> as_span(const HostVector<T>& vector) {
    return {vector.data(), vector.size()};
}

/// `Samples`, and the arrays that they borrow.
class BorrowedSamples {
public:
    explicit BorrowedSamples(const BorrowedMatrix& values) : values_(values), samples_(values.view()) {}
    /// SciPy's indptr, indices and data.
    BorrowedSamples(const HostVector<Index>& row_starts, const HostVector<std::int32_t>& columns,
                    const BorrowedMatrix& values, Index cols)
        : row_starts_(row_starts),
          columns_(columns),
          values_(values),
          samples_(SparseView{as_span(row_starts), as_span(columns), values.view(), cols}) {}

    const Samples& get() const { return samples_; }

private:
    HostVector<Index> row_starts_;
    HostVector<std::int32_t> columns_;
    BorrowedMatrix values_;
    Samples samples_;
};

/// Its type is `Any` in the stub, where that of `nb::object` would need a cast at each use.
inline nb::any untyped(nb::object object) { return nb::steal<nb::any>(object.release()); }

/// Hands a result to Python: as a NumPy array from host memory, and as a DLPack producer from a GPU.
nb::any to_python(Matrix matrix);
/// The same for integers, in the shape and the memory space of `like`.
nb::any to_python(std::shared_ptr<Index> integers, MatrixView like);
/// As a tuple of SciPy's data, indices and indptr. Python may write to them, so nothing else may share the matrix.
nb::any to_python(SparseMatrix matrix);

/// Moves `value` to the heap, where it lives as long as the capsule.
template <class T>
std::pair<T*, nb::capsule> into_capsule(T value) {
    auto* moved = new T(std::move(value));
    return {moved, nb::capsule(moved, [](void* pointer) noexcept { delete static_cast<T*>(pointer); })};
}

template <class T>
nb::any to_python(std::vector<T> values) {
    const auto [vector, owner] = into_capsule(std::move(values));
    return untyped(nb::ndarray<nb::numpy, T>(vector->data(), {vector->size()}, owner).cast());
}

/// A read-only NumPy view of host memory that `owner` holds.
nb::any read_only_view(MatrixView matrix, nb::handle owner);

template <class T>
nb::any read_only_view(std::span<const T> values, nb::handle owner) {
    return untyped(nb::ndarray<nb::numpy, const T>(values.data(), {values.size()}, owner).cast());
}

}  // namespace mercer::python
