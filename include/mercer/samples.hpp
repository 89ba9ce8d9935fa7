#pragma once

#include <variant>

#include "mercer/matrix.hpp"
#include "mercer/sparse.hpp"

namespace mercer {

/// Kernel values in place of features: entry (i, j) is the kernel of row i and training row j.
struct Precomputed {
    MatrixView values;
};

/// The rows that a model learns from or answers for. It borrows them.
/// In an SVM's prediction, sparse rows may be narrower or wider than the training rows: an absent entry is 0 on either
/// side.
class Samples {
public:
    Samples(MatrixView dense) : rows_(dense) {}
    /// Dense rows, from the arguments of a `MatrixView`.
    template <class Data, class... Shape>
        requires(sizeof...(Shape) >= 2)
    Samples(const Data* data, Shape... shape) : rows_(MatrixView(data, shape...)) {}
    Samples(MutableMatrixView dense) : rows_(MatrixView(dense)) {}
    Samples(const Matrix& dense) : rows_(dense.view()) {}
    Samples(const SparseView& sparse) : rows_(sparse) {}
    Samples(const SparseMatrix& sparse) : rows_(sparse.view()) {}
    Samples(Precomputed kernel) : rows_(kernel) {}

    /// Null unless the rows have that form.
    const MatrixView* dense() const { return std::get_if<MatrixView>(&rows_); }
    const SparseView* sparse() const { return std::get_if<SparseView>(&rows_); }
    const Precomputed* precomputed() const { return std::get_if<Precomputed>(&rows_); }

    Index rows() const { return sparse() != nullptr ? sparse()->rows() : values().rows(); }
    Index cols() const { return sparse() != nullptr ? sparse()->cols : values().cols(); }
    /// All the numbers that are stored.
    MatrixView values() const {
        if (dense() != nullptr) return *dense();
        return sparse() != nullptr ? sparse()->values : precomputed()->values;
    }

private:
    std::variant<MatrixView, SparseView, Precomputed> rows_;
};

}  // namespace mercer
