#include "ops/device/vectors.hpp"

#include <algorithm>
#include <numeric>

#include "ops/device/tasks.hpp"

namespace mercer {

Matrix Vectors::filled(Index rows, Index cols, double value) const {
    Matrix matrix = empty(rows, cols);
    backend_->fill(matrix.mutable_view(), value);
    return matrix;
}

Matrix Vectors::copy_of(MatrixView view) const {
    Matrix matrix = empty(view.rows(), view.cols());
    backend_->copy(view, matrix.mutable_view());
    return matrix;
}

Matrix Vectors::rows_of(MatrixView view, std::span<const Index> rows) const {
    Matrix gathered = empty(std::ssize(rows), view.cols());
    backend_->gather(view, rows, gathered.mutable_view());
    return gathered;
}

Matrix Vectors::column_of(std::span<const double> values) const {
    Matrix column = empty(std::ssize(values), 1);
    backend_->upload(values.data(), column.mutable_view().data(), std::ssize(values) * Index{sizeof(double)});
    return column;
}

std::vector<double> Vectors::values_of(MatrixView view) const {
    std::vector<double> values(view.rows() * view.cols());
    const Matrix contiguous = backend_->resident(view, DType::float64);
    backend_->download(contiguous.view().data(), values.data(), std::ssize(values) * Index{sizeof(double)});
    return values;
}

std::vector<double> Vectors::dots(MatrixView a, MatrixView b) const {
    Matrix local_dots = empty(1, a.cols());
    dense().column_dots(a, b, local_dots.mutable_view());
    std::vector<double> totals = values_of(local_dots);
    add_across_ranks(totals);
    if (copies_ != nullptr) copies_->max(totals);
    return totals;
}

double Vectors::dot(MatrixView a, MatrixView b) const {
    const std::vector<double> columns = dots(a, b);
    return std::accumulate(columns.begin(), columns.end(), 0.0);
}

void Vectors::add_across_ranks(std::span<double> parts) const {
    if (rows_ != nullptr) rows_->sum(parts);
}

void Vectors::add_across_ranks(MutableMatrixView parts) const {
    if (rows_ == nullptr || rows_->is_alone()) return;
    std::vector<double> values = values_of(parts);
    rows_->sum(values);
    backend_->copy(MatrixView(values.data(), parts.rows(), parts.cols()), parts);
}

void Vectors::combine(double factor, MatrixView x, double keep, MutableMatrixView out) const {
    backend_->run(tasks::Combine{factor, repeated(x, out.rows(), out.cols()), keep, out});
}

void Vectors::combine_columns(std::span<const double> factors, MatrixView x, std::span<const double> keeps,
                              MutableMatrixView out) const {
    constexpr Index step = tasks::CombineColumns::most_columns;
    for (Index first = 0; first < out.cols(); first += step) {
        const Index count = piece_at(first, step, out.cols()).count;
        tasks::CombineColumns task{x.col_range(first, count), out.col_range(first, count)};
        std::copy_n(&factors[first], count, task.factors.begin());
        std::copy_n(&keeps[first], count, task.keeps.begin());
        backend_->run(task);
    }
}

void Vectors::apply(Rule rule, MatrixView a, MatrixView b, MutableMatrixView out, double keep) const {
    backend_->run(
        tasks::ApplyRule{rule, repeated(a, out.rows(), out.cols()), repeated(b, out.rows(), out.cols()), keep, out});
}

Matrix Vectors::product(MatrixView a, MatrixView b) const {
    Matrix out = empty(a.rows(), b.cols());
    dense().multiply(1, a, b, 0, out.mutable_view());
    return out;
}

}  // namespace mercer
