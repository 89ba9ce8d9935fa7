#include "solvers/linear/cholesky.hpp"

#include <cmath>

namespace mercer {
namespace {

template <class Void>
BasicMatrixView<Void> block_of(BasicMatrixView<Void> view, Range rows, Range cols) {
    return view.row_range(rows.first, rows.count).col_range(cols.first, cols.count);
}

}  // namespace

std::optional<Cholesky> Cholesky::of(const Vectors& vectors, Matrix matrix, const ProgressCallback& progress) {
    const DenseOps& dense = vectors.dense();
    const MutableMatrixView a = transposed(matrix.mutable_view());
    const Index n = a.rows();
    for (Index first = 0; first < n; first += dense.panel_width()) {
        const Range panel = piece_at(first, dense.panel_width(), n);
        const Range done{0, first};
        const MutableMatrixView corner = block_of(a, panel, panel);
        dense.add_gram(-1, block_of(a, panel, done), corner);
        if (!dense.factorise(corner)) return std::nullopt;

        const double fraction = static_cast<double>(first) / static_cast<double>(n);
        in_slices(vectors.backend(), {panel.end(), n - panel.end()}, operations_per_row(panel.end(), panel.count),
                  staying_at(progress, fraction * fraction * (3 - 2 * fraction)), [&](Range rows) {
                      const MutableMatrixView block = block_of(a, rows, panel);
                      if (first > 0)
                          dense.multiply(-1, block_of(a, rows, done), transposed(block_of(a, panel, done)), 1, block);
                      dense.solve_triangular(corner, false, transposed(block));
                  });
    }
    // Not every library counts a NaN as a failure.
    Cholesky factor(vectors, std::move(matrix));
    return std::isfinite(factor.log_determinant()) ? std::optional(factor) : std::nullopt;
}

void Cholesky::solve_half(bool transpose, MutableMatrixView x, const ProgressCallback& progress) const {
    const DenseOps& dense = vectors_.dense();
    const Index n = x.rows();
    const Range trailing{storage_.rows() - n, n};
    const MatrixView l = block_of(lower(), trailing, trailing);
    const Index panels = divide_up(n, dense.panel_width());
    for (Index k = 0; k < panels; ++k) {
        const Range panel = piece_at((transpose ? panels - 1 - k : k) * dense.panel_width(), dense.panel_width(), n);
        const MutableMatrixView panel_rows = x.row_range(panel.first, panel.count);
        dense.solve_triangular(block_of(l, panel, panel), transpose, panel_rows);
        const Range rest = transpose ? Range{0, panel.first} : Range{panel.end(), n - panel.end()};
        in_slices(vectors_.backend(), rest, operations_per_row(panel.count, x.cols()),
                  staying_at(progress, static_cast<double>(k) / static_cast<double>(panels)), [&](Range rows) {
                      dense.multiply(-1, block_of(transpose ? transposed(l) : l, rows, panel), panel_rows, 1,
                                     x.row_range(rows.first, rows.count));
                  });
        progress(static_cast<double>(k + 1) / static_cast<double>(panels));
    }
}

void Cholesky::solve(MutableMatrixView x, const ProgressCallback& progress) const {
    solve_half(false, x, [&](double fraction) { progress(fraction / 2); });
    solve_half(true, x, [&](double fraction) { progress((1 + fraction) / 2); });
}

Matrix Cholesky::inverse_factor(const ProgressCallback& progress) const {
    Matrix inverse = vectors_.filled(storage_.rows(), storage_.rows(), 0);
    vectors_.backend().fill(diagonal_of(inverse.mutable_view()), 1);
    solve_half(false, inverse.mutable_view(), progress);
    return inverse;
}

double Cholesky::log_determinant() const {
    Matrix logs = vectors_.empty(storage_.rows(), 1);
    vectors_.apply(Rule::logarithm, diagonal_of(lower()), diagonal_of(lower()), logs.mutable_view());
    return 2 * vectors_.sums(logs).front();
}

}  // namespace mercer
