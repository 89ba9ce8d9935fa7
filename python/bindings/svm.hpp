#pragma once

#include <cstdint>

#include "arrays.hpp"
#include "mercer/svm.hpp"

namespace mercer::python {

/// `Samples`, and the arrays that they borrow.
class BorrowedSamples {
public:
    BorrowedSamples(const BorrowedMatrix& values, bool precomputed)
        : values_(values), samples_(precomputed ? Samples(Precomputed{values.view()}) : Samples(values.view())) {}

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

void bind_svm_models(nb::module_& module);

}  // namespace mercer::python
