#pragma once

#include <bitset>

#include "ops/device/backend.hpp"
#include "ops/device/dense_ops.hpp"
#include "ops/linear/term_tasks.hpp"

namespace mercer {

/// Linear problems on the same rows advance together, one to a column. This is a set of them.
using Problems = std::bitset<tasks::most_problems>;
using tasks::PerProblem;

inline Problems first_problems(Index count) { return Problems().set() >> (tasks::most_problems - count); }

/// A float64 matrix on a device whose columns are contiguous. It starts as zeros, and copies share its memory.
class ColumnMatrix {
public:
    ColumnMatrix() = default;
    ColumnMatrix(const Backend& backend, Index rows, Index cols)
        : storage_(backend.scratch_matrix(DType::float64, cols, rows)), view_(transposed(storage_.mutable_view())) {
        clear(backend);
    }

    Index rows() const { return view_.rows(); }
    Index cols() const { return view_.cols(); }
    MutableMatrixView view() const { return view_; }
    operator MutableMatrixView() const { return view_; }
    operator MatrixView() const { return view_; }

    void clear(const Backend& backend) const { backend.zero(view_.data(), rows() * cols() * Index{sizeof(double)}); }

private:
    Matrix storage_;
    MutableMatrixView view_;
};

}  // namespace mercer
