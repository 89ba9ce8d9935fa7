#include "ops/pairs/centre_products.hpp"

#include <algorithm>

namespace mercer {

CentreProducts::CentreProducts(const Backend& backend, const Kernel& kernel, MatrixView centres)
    : vectors_(backend),
      kernel_(kernel),
      centres_(centres),
      in_float32_(kernel, centres, {"centers"}, DType::float32),
      in_float64_(kernel, centres, {"centers"}, DType::float64) {}

Matrix CentreProducts::with_targets(const WeightedRows& rows, const ProgressCallback& progress) const {
    const auto targets = [&](const WeightedRows& chunk, MutableMatrixView u, const ProgressCallback&) {
        vectors_.backend().copy(chunk.y, u);
    };
    return transposed_product(rows, DType::float64, rows.y.cols(), targets, progress);
}

Matrix CentreProducts::normal(const WeightedRows& rows, DType dtype, MatrixView in,
                              const ProgressCallback& progress) const {
    const PairOperator& centres = dtype == DType::float32 ? in_float32_ : in_float64_;
    const auto sums = [&](const WeightedRows& chunk, MutableMatrixView u, const ProgressCallback& poll) {
        centres.reduce(vectors_.backend(), Reduction::sum, {chunk.x, {"X"}}, in, u, poll);
    };
    return transposed_product(rows, dtype, in.cols(), sums, progress);
}

Matrix CentreProducts::values(MatrixView x, const ProgressCallback& progress) const {
    Matrix values = vectors_.empty(x.rows(), centres_.rows());
    in_float64_.matrix(vectors_.backend(), {x, {"X"}}, values.mutable_view(), progress);
    return values;
}

Matrix CentreProducts::transposed_product(const WeightedRows& rows, DType dtype, Index columns,
                                          const Columns& set_columns, const ProgressCallback& progress) const {
    // About this much work hides the cost of starting a chunk.
    constexpr double fraction_of_slice = 0.25;
    const Backend& backend = vectors_.backend();
    const Index count = rows.x.rows();
    const double operations =
        static_cast<double>(centres_.rows() + TileLists::size) * operations_per_pair(kernel_, rows.x.cols(), columns);
    const auto by_time = static_cast<Index>(fraction_of_slice *
                                            operations_per_slice(backend, kernel_, rows.x.cols(), dtype) / operations);
    const Index by_memory =
        backend.memory_budget() / 8 / bytes_per_point(backend, kernel_, dtype, rows.x.cols(), columns);
    const Index step = std::max<Index>(std::min(round_up(by_time + 1, 8 * TileLists::size), by_memory), 1);

    Matrix total = vectors_.filled(centres_.rows(), columns, 0);
    Matrix part = vectors_.empty(centres_.rows(), columns);
    for (Index first = 0; first < count; first += step) {
        const ProgressCallback poll = [&](double) {
            progress(static_cast<double>(first) / static_cast<double>(count));
        };
        WeightedRows chunk = rows.at(piece_at(first, step, count));
        const Matrix x = backend.resident(chunk.x, dtype);
        chunk.x = x;
        Matrix u = vectors_.empty(x.rows(), columns);
        set_columns(chunk, u.mutable_view(), poll);
        if (!chunk.weights.empty())
            vectors_.apply(Rule::product, u, backend.resident(chunk.weights, DType::float64), u.mutable_view());
        PairOperator(kernel_, x, {"X", first}, dtype)
            .reduce(backend, Reduction::sum, {centres_, {"centers"}}, u, part.mutable_view(), poll);
        vectors_.combine(1, part, 1, total.mutable_view());
    }
    return total;
}

}  // namespace mercer
