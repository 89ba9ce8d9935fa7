#include "ops/linear/design_matrix.hpp"

#include <algorithm>
#include <ranges>

#include "ops/regression/loss_ops.hpp"

namespace mercer {
namespace {

/// Counting one more for each row.
Index entries_in(const Samples& x, Range rows) {
    if (x.sparse() == nullptr || rows.count == 0) return rows.count * (x.cols() + 1);
    return x.sparse()->row_starts[rows.end()] - x.sparse()->row_starts[rows.first] + rows.count;
}

}  // namespace

DesignMatrix::DesignMatrix(const Backend& backend, const Communicator& ranks, const Samples& x, double bias,
                           const Plan& plan, std::function<void()> poll)
    : backend_(backend),
      ranks_(ranks),
      x_(x),
      bias_(bias),
      poll_(std::move(poll)),
      total_rows_(static_cast<double>(ranks.total(x.rows()))),
      entries_per_row_(static_cast<double>(ranks.total(entries_in(x, {0, x.rows()}))) / std::max(total_rows_, 1.0)) {
    // Sparse entries have a column, and are also held transposed. Partial sums take up to a byte for each problem.
    const Index value_bytes = size_of(x.values().dtype());
    const Index entry_bytes = x.sparse() != nullptr ? 2 * (value_bytes + 4) + 1 : value_bytes;
    const Index by_memory = plan.bytes / 4 / (entry_bytes + plan.problems);
    constexpr double operations_per_entry = 20;  // What the device could do while it reads one.
    constexpr double entries_per_upload = 1 << 28;
    const double by_time = backend.operations_per_slice() / (operations_per_entry * static_cast<double>(plan.problems));
    const Index most_entries = std::min(by_memory, static_cast<Index>(std::min(by_time, entries_per_upload)));

    Index room = plan.bytes - plan.bytes / 4;
    for (Index first = 0; first < x.rows(); first = blocks_.back().rows.end()) {
        const auto counts = std::views::iota(Index{1}, x.rows() - first + 1);
        const auto fits = [&](Index count) { return entries_in(x, {first, count}) <= most_entries; };
        const Range rows{first, std::max<Index>(std::ranges::partition_point(counts, fits) - counts.begin(), 1)};
        room -= entries_in(x, rows) * entry_bytes +
                (x.sparse() != nullptr ? (rows.count + x.cols()) * Index{sizeof(Index)} : 0);
        poll_();
        blocks_.push_back({rows, room >= 0 ? backend.losses().row_block(backend, rows_of(x_, rows), bias) : nullptr});
    }
}

template <class View, class Visit>
void DesignMatrix::for_blocks(View per_row, const Visit& visit) const {
    for (const auto& [rows, kept] : blocks_) {
        poll_();
        const auto streamed = kept ? nullptr : backend_.losses().row_block(backend_, rows_of(x_, rows), bias_);
        visit(kept ? *kept : *streamed, per_row.row_range(rows.first, rows.count));
    }
}

template <class Visit>
void DesignMatrix::sum_blocks(MatrixView per_row, const ColumnMatrix& out, const Visit& visit) const {
    out.clear(backend_);
    for_blocks(per_row, visit);
    Vectors(backend_, &ranks_).add_across_ranks(transposed(out.view()));
}

void DesignMatrix::multiply(MatrixView w, Problems live, MutableMatrixView out) const {
    for_blocks(out, [&](const RowBlock& block, MutableMatrixView part) { block.multiply(w, live, part); });
}

void DesignMatrix::multiply_transposed(MatrixView r, const ColumnMatrix& out) const {
    sum_blocks(r, out, [&](const RowBlock& block, MatrixView part) { block.add_transposed(part, false, out); });
}

void DesignMatrix::multiply_normal(MatrixView weights, MatrixView v, Problems live, const ColumnMatrix& out) const {
    sum_blocks(weights, out, [&](const RowBlock& block, MatrixView part) { block.add_normal(part, v, live, out); });
}

void DesignMatrix::normal_diagonal(MatrixView weights, const ColumnMatrix& out) const {
    sum_blocks(weights, out, [&](const RowBlock& block, MatrixView part) { block.add_transposed(part, true, out); });
}

Matrix DesignMatrix::normal_matrix(MatrixView weights) const {
    const Vectors vectors(backend_, &ranks_);
    Matrix normal = vectors.filled(cols(), cols(), 0);
    // A row costs far more here than in a product, so a block goes by slices.
    const auto step = static_cast<Index>(1 + backend_.operations_per_slice() / static_cast<double>(cols() * cols()));
    for_blocks(weights, [&](const RowBlock& block, MatrixView part) {
        for (Index first = 0; first < part.rows(); first += step) {
            poll_();
            block.add_gram(part, piece_at(first, step, part.rows()), transposed(normal.mutable_view()));
        }
    });
    vectors.add_across_ranks(normal.mutable_view());
    return normal;
}

}  // namespace mercer
