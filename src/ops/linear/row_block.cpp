#include "ops/linear/row_block.hpp"

#include <algorithm>
#include <numeric>

#include "core/parallel.hpp"
#include "core/sparse.hpp"
#include "ops/device/tasks.hpp"
#include "ops/device/vectors.hpp"
#include "ops/regression/loss_ops.hpp"

namespace mercer {
namespace {

/// A counting sort of each slab's entries by their column, after which row s × cols + j is column j of slab s.
template <class T>
DeviceSparse transposed_slabs(const Backend& backend, const SparseView& x, Index slabs) {
    const Index origin = x.row_starts.front();
    const Index entries = x.row_starts.back() - origin;
    std::vector<Index> starts(slabs * x.cols + 1);
    const auto rows = std::make_unique_for_overwrite<std::int32_t[]>(entries);  // NOLINT(*-avoid-c-arrays)
    Matrix values(dtype_of<T>, entries, 1);
    T* const sorted = elements<T>(values.mutable_view());
    parallel_for(backend.threads(), slabs, [&](Index s) {
        const Range slab = share_of(x.rows(), slabs, s);
        // Each holds its column's count, then its start, and once the entries are placed its end.
        const std::span ends = std::span(starts).subspan(s * x.cols + 1, x.cols);
        for (Index e = x.row_starts[slab.first]; e < x.row_starts[slab.end()]; ++e) ++ends[x.columns[e]];
        std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), x.row_starts[slab.first] - origin);
        for (Index row = slab.first; row < slab.end(); ++row) {
            for (Index e = x.row_starts[row]; e < x.row_starts[row + 1]; ++e) {
                const Index place = ends[x.columns[e]]++;
                rows[place] = static_cast<std::int32_t>(row);
                sorted[place] = x.values.at<T>(e, 0);
            }
        }
    });
    return {backend, SparseView{starts, std::span(rows.get(), entries), values, x.rows()}};
}

}  // namespace

Samples rows_of(const Samples& x, Range rows) {
    if (x.sparse() != nullptr) return row_range(*x.sparse(), rows);
    return x.values().row_range(rows.first, rows.count);
}

std::unique_ptr<const RowBlock> LossOps::row_block(const Backend& backend, const Samples& x, double bias) const {
    return std::make_unique<const RowBlock>(backend, x, bias);
}

RowBlock::RowBlock(const Backend& backend, const Samples& x, double bias)
    : backend_(backend), given_(x), rows_{x.rows(), x.cols(), bias} {
    MatrixView values = x.values();
    if (const SparseView* sparse = x.sparse()) {
        const Range entries{sparse->row_starts.front(), sparse->row_starts.back() - sparse->row_starts.front()};
        std::vector<Index> starts(sparse->row_starts.begin(), sparse->row_starts.end());
        for (Index& start : starts) start -= entries.first;
        starts_ = DeviceArray<Index>(backend, starts);
        const std::span columns = sparse->columns.subspan(entries.first, entries.count);
        const bool borrows = backend.space().is_host();
        if (!borrows) columns_ = DeviceArray<std::int32_t>(backend, columns);
        rows_.stored = {starts_.data(), borrows ? columns.data() : columns_.data(), {}};
        values = values.row_range(entries.first, entries.count);
    }
    values_ = backend.resident(values, values.dtype());
    rows_.stored.values = values_;
}

const RowBlock::SlabColumns& RowBlock::slab_columns() const {
    if (slab_columns_) return *slab_columns_;
    constexpr Index least_entries_per_column = 8;
    constexpr Index most_slabs = 4096;
    const Index slabs = std::clamp<Index>(rows_.entries() / (least_entries_per_column * rows_.features), 1,
                                          std::min(most_slabs, divide_up(rows_.rows, 256)));
    return slab_columns_.emplace(with_type(values_.dtype(), [&]<class T>(T) {
        return SlabColumns{slabs, transposed_slabs<T>(backend_, *given_.sparse(), slabs)};
    }));
}

void RowBlock::multiply(MatrixView w, Problems live, MutableMatrixView out) const {
    backend_.run(tasks::RowDots{rows_, w, {}, live.to_ullong(), out});
}

void RowBlock::add_transposed(MatrixView r, bool squares, MutableMatrixView out) const {
    constexpr Index threads_to_fill_a_gpu = 1 << 20;
    constexpr Index least_rows_per_slab = 32;
    const Vectors vectors(backend_);
    const Index features = rows_.features;
    const Index places = features * r.cols();
    const Index slabs = rows_.is_dense() ? std::min(divide_up(threads_to_fill_a_gpu, places),
                                                    divide_up(rows_.rows, least_rows_per_slab))
                                         : slab_columns().slabs;
    Matrix partials = vectors.empty(slabs, places);
    if (rows_.is_dense()) {
        backend_.run(tasks::DenseSlabSums{rows_, r, squares, partials.mutable_view()});
    } else {
        backend_.run(
            tasks::SparseSlabSums{slab_columns().columns.view(), features, r, squares, partials.mutable_view()});
    }
    Matrix totals = vectors.empty(1, places);
    backend_.dense().column_dots(partials, {}, totals.mutable_view());
    const MatrixView by_problem(elements<double>(totals.view()), r.cols(), features, backend_.space());
    backend_.add_scaled(by_problem, 1, transposed(out.row_range(0, features)));

    const MutableMatrixView sums = totals.mutable_view().col_range(0, r.cols());
    backend_.dense().column_dots(r, {}, sums);
    backend_.add_scaled(sums, squares ? rows_.bias * rows_.bias : rows_.bias, out.row_range(features, 1));
}

void RowBlock::add_normal(MatrixView weights, MatrixView v, Problems live, MutableMatrixView out) const {
    const ColumnMatrix weighted(backend_, rows_.rows, v.cols());
    backend_.run(tasks::RowDots{rows_, v, weights, live.to_ullong(), weighted});
    add_transposed(weighted, false, out);
}

void RowBlock::add_gram(MatrixView weights, Range some, MutableMatrixView out) const {
    const Vectors vectors(backend_);
    const std::vector<double> on_host = vectors.values_of(weights.row_range(some.first, some.count));
    std::vector<Index> weighted;
    for (Index i = 0; i < some.count; ++i) {
        if (on_host[i] != 0) weighted.push_back(some.first + i);
    }
    const DeviceArray<Index> list(backend_, weighted);
    const Index row_bytes = out.rows() * Index{sizeof(double)};
    const Index step = divide_up(std::min(backend_.memory_budget() / 8, Index{8} << 20), row_bytes);
    Matrix buffer = vectors.empty(std::min(step, list.size()), out.rows());
    for (Index first = 0; first < list.size(); first += step) {
        const MutableMatrixView part = buffer.mutable_view().row_range(0, piece_at(first, step, list.size()).count);
        if (!rows_.is_dense()) backend_.zero(part.data(), part.rows() * row_bytes);
        backend_.run(tasks::WeighRows{rows_, elements<double>(weights), list.data() + first, part});
        backend_.dense().add_gram(1, transposed(part), out);
    }
}

}  // namespace mercer
