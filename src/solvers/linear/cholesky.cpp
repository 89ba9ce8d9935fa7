#include "solvers/linear/cholesky.hpp"

#include <algorithm>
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

Index Cholesky::shared_rows(Index added) const {
    // Each extension copies the border, and one that outgrows it copies the whole factor.
    constexpr Index widest_border = 256;
    return border_.cols() + added <= widest_border ? storage_.rows() : 0;
}

Index Cholesky::bytes_to_extend(Index rows) const {
    const Index total = size() + rows;
    return total * (total - shared_rows(rows) + 2 * rows) * Index{sizeof(double)};
}

// For new rows (B, C), those of L are G = B L⁻ᵀ and the factor of the Schur complement, C - G Gᵀ.
std::optional<Cholesky> Cholesky::extended(const Vectors& vectors, MutableMatrixView rows,
                                           const ProgressCallback& progress) const {
    const Range old{0, size()};
    const Range added{size(), rows.rows()};
    const MutableMatrixView g = rows.col_range(0, old.count);
    solve_half(false, transposed(g), progress);
    Matrix complement = vectors.copy_of(rows.col_range(added.first, added.count));
    in_slices(vectors.backend(), old, operations_per_row(added.count, added.count), staying_at(progress, 1),
              [&](Range columns) {
                  vectors.dense().add_gram(-1, g.col_range(columns.first, columns.count),
                                           transposed(complement.mutable_view()));
              });
    const std::optional<Cholesky> corner = of(vectors, std::move(complement), staying_at(progress, 1));
    if (!corner) return std::nullopt;

    const Index shared = shared_rows(added.count);
    Matrix columns = vectors.filled(added.end(), added.end() - shared, 0);
    const auto place = [&](MatrixView block, Index row, Index col) {
        if (block.empty()) return;
        vectors.combine(1, block, 0,
                        block_of(columns.mutable_view(), {row, block.rows()}, {col - shared, block.cols()}));
    };
    if (shared == 0) place(storage_, 0, 0);
    place(border_, 0, storage_.rows());
    place(transposed(g), 0, added.first);
    place(corner->storage_, added.first, added.first);
    Cholesky larger(vectors, shared == 0 ? columns : storage_);
    if (shared > 0) larger.border_ = columns;
    return larger;
}

void Cholesky::solve_half(bool transpose, MutableMatrixView x, const ProgressCallback& progress) const {
    const Index tail = std::min(border_.cols(), x.rows());
    if (tail == 0) return solve_stored_half(transpose, x, progress);
    const DenseOps& dense = vectors_.dense();
    const MutableMatrixView top = x.row_range(0, x.rows() - tail);
    const MutableMatrixView bottom = x.row_range(top.rows(), tail);
    const MatrixView last_rows = transposed(border_.view()).row_range(border_.cols() - tail, tail);
    const MatrixView left = last_rows.col_range(size() - x.rows(), top.rows());
    if (!transpose && !top.empty()) {
        solve_stored_half(false, top, progress);
        dense.multiply(-1, left, top, 1, bottom);
    }
    dense.solve_triangular(last_rows.col_range(size() - tail, tail), transpose, bottom);
    if (transpose && !top.empty()) {
        dense.multiply(-1, transposed(left), bottom, 1, top);
        solve_stored_half(true, top, progress);
    }
}

void Cholesky::solve_stored_half(bool transpose, MutableMatrixView x, const ProgressCallback& progress) const {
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
    Matrix inverse = vectors_.filled(size(), size(), 0);
    vectors_.backend().fill(diagonal_of(inverse.mutable_view()), 1);
    solve_half(false, inverse.mutable_view(), progress);
    return inverse;
}

double Cholesky::log_determinant() const {
    Matrix logs = vectors_.empty(size(), 1);
    const auto take_logarithms = [&](MatrixView square, Index first) {
        vectors_.apply(Rule::logarithm, diagonal_of(square), diagonal_of(square),
                       logs.mutable_view().row_range(first, square.rows()));
    };
    take_logarithms(storage_, 0);
    if (border_.cols() > 0) take_logarithms(border_.view().row_range(storage_.rows(), border_.cols()), storage_.rows());
    return 2 * vectors_.sums(logs).front();
}

}  // namespace mercer
