#include "core/sparse.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <tuple>

#include "core/checks.hpp"
#include "core/numeric.hpp"

namespace mercer {

void check_layout(const SparseView& x) {
    const Index entries = std::ssize(x.columns);
    require(x.values.space().is_host() && x.values.rows() == entries && (entries == 0 || x.values.cols() == 1),
            "a sparse matrix needs one value in host memory for each of its {} column indices", entries);
    require(x.cols >= 0 && std::ranges::is_sorted(x.row_starts) &&
                (x.row_starts.empty() || (x.row_starts.front() >= 0 && x.row_starts.back() <= entries)),
            "the row starts of a sparse matrix must ascend from 0 to its {} entries", entries);
    for (Index row = 0; row < x.rows(); ++row) {
        for (Index e = x.row_starts[row], last = -1; e < x.row_starts[row + 1]; last = x.columns[e++]) {
            require(x.columns[e] > last && x.columns[e] < x.cols,
                    "the columns of a sparse row must ascend and lie below {}; those of the row with index {} do not",
                    x.cols, row);
        }
    }
}

SparseMatrix::SparseMatrix(std::vector<Index> row_starts, std::vector<std::int32_t> columns, Matrix values,
                           Index cols) {
    if (row_starts.empty()) row_starts.push_back(0);
    auto storage = std::make_shared<const std::tuple<std::vector<Index>, std::vector<std::int32_t>, Matrix>>(
        std::move(row_starts), std::move(columns), std::move(values));
    view_ = {std::get<0>(*storage), std::get<1>(*storage), std::get<2>(*storage), cols};
    storage_ = std::move(storage);
    check_layout(view_);
    require(view_.row_starts.front() == 0 && view_.row_starts.back() == view_.values.rows(),
            "the row starts of a sparse matrix must run from 0 to its {} entries", view_.values.rows());
}

namespace {

/// Collects entries row by row.
class Builder {
public:
    void add(Index column, double value) {
        columns_.push_back(static_cast<std::int32_t>(column));
        values_.push_back(value);
    }
    void end_row() { starts_.push_back(std::ssize(columns_)); }

    SparseMatrix finish(DType dtype, Index cols) {
        Matrix values(dtype, std::ssize(values_), 1);
        with_type(dtype,
                  [&]<class T>(T) { std::ranges::copy(values_, static_cast<T*>(values.mutable_view().data())); });
        return {std::move(starts_), std::move(columns_), std::move(values), cols};
    }

private:
    std::vector<Index> starts_ = {0};
    std::vector<std::int32_t> columns_;
    std::vector<double> values_;
};

}  // namespace

SparseMatrix SparseMatrix::from_dense(MatrixView dense) {
    require(dense.space().is_host() && dense.cols() <= INT32_MAX,
            "a sparse matrix is made from host memory, and has at most {} columns", INT32_MAX);
    Builder builder;
    for (Index row = 0; row < dense.rows(); ++row) {
        for (Index col = 0; col < dense.cols(); ++col) {
            if (dense(row, col) != 0) builder.add(col, dense(row, col));
        }
        builder.end_row();
    }
    return builder.finish(dense.dtype(), dense.cols());
}

SparseMatrix gather_rows(const SparseView& x, std::span<const Index> rows, DType dtype) {
    Builder builder;
    for (const Index row : rows) {
        for (Index e = x.row_starts[row]; e < x.row_starts[row + 1]; ++e) builder.add(x.columns[e], x.values(e, 0));
        builder.end_row();
    }
    return builder.finish(dtype, x.cols);
}

SparseMatrix transposed(const SparseView& x) {
    const Range entries = {x.row_starts.front(), x.row_starts.back() - x.row_starts.front()};
    // Column c is counted at c + 2, so that placing its entries leaves its end at c + 1.
    std::vector<Index> starts(x.cols + 2);
    for (const std::int32_t column : x.columns.subspan(entries.first, entries.count)) ++starts[column + 2];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<std::int32_t> rows(entries.count);
    Matrix values(x.values.dtype(), entries.count, 1);
    with_type(values.dtype(), [&]<class T>(T) {
        T* const out = static_cast<T*>(values.mutable_view().data());
        for (Index row = 0; row < x.rows(); ++row) {
            for (Index e = x.row_starts[row]; e < x.row_starts[row + 1]; ++e) {
                const Index place = starts[x.columns[e] + 1]++;
                rows[place] = static_cast<std::int32_t>(row);
                out[place] = x.values.at<T>(e, 0);
            }
        }
    });
    starts.pop_back();
    return {std::move(starts), std::move(rows), std::move(values), x.rows()};
}

SparseMatrix first_columns(const SparseView& x, Index cols) {
    Builder builder;
    for (Index row = 0; row < x.rows(); ++row) {
        for (Index e = x.row_starts[row]; e < x.row_starts[row + 1] && x.columns[e] < cols; ++e)
            builder.add(x.columns[e], x.values(e, 0));
        builder.end_row();
    }
    return builder.finish(x.values.dtype(), cols);
}

Matrix to_dense(const SparseView& sparse) {
    check_layout(sparse);
    Matrix dense(sparse.values.dtype(), sparse.rows(), sparse.cols);
    const MutableMatrixView out = dense.mutable_view();
    if (out.empty()) return dense;
    std::memset(out.data(), 0, out.rows() * out.cols() * size_of(out.dtype()));
    with_type(out.dtype(), [&]<class T>(T) {
        for (Index row = 0; row < sparse.rows(); ++row) {
            for (Index e = sparse.row_starts[row]; e < sparse.row_starts[row + 1]; ++e) {
                out.at<T>(row, sparse.columns[e]) = sparse.values.at<T>(e, 0);
            }
        }
    });
    return dense;
}

}  // namespace mercer
