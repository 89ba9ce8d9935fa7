#include "models/svm/prepared_support.hpp"

#include <algorithm>
#include <numeric>

#include "core/checks.hpp"
#include "core/sparse.hpp"
#include "models/input_checks.hpp"
#include "ops/device/dense_ops.hpp"
#include "ops/device/workers.hpp"
#include "ops/pairs/block_ops.hpp"
#include "ops/pairs/linear_sums.hpp"
#include "ops/pairs/sparse_points.hpp"
#include "ops/svm/kernel_rows.hpp"

namespace mercer {
namespace {

SparseMatrix as_sparse(const Backend& backend, MatrixView dense, const Origin& origin) {
    const Matrix resident = backend.resident(dense, dense.dtype());
    checked_spread(backend, resident, nullptr, origin);
    if (dense.space().is_host()) return SparseMatrix::from_dense(dense);
    Matrix on_host(dense.dtype(), dense.rows(), dense.cols());
    backend.copy(dense, on_host.mutable_view());
    return SparseMatrix::from_dense(on_host);
}

}  // namespace

PreparedSupport::PreparedSupport(std::shared_ptr<const void> owner, const Support& support, MatrixView weights,
                                 std::vector<Index> group_sizes)
    : owner_(std::move(owner)), support_(support), weights_(weights), group_sizes_(std::move(group_sizes)) {
    if (const auto* dense = std::get_if<Matrix>(&support.vectors)) dense_ = *dense;
    if (const auto* sparse = std::get_if<SparseMatrix>(&support.vectors)) sparse_ = *sparse;
}

const Kernel& PreparedSupport::kernel() const {
    if (!support_.kernel) throw InvalidArgument("the model was trained on precomputed kernel values, and so must X be");
    return *support_.kernel;
}

bool PreparedSupport::is_primal() const {
    if (!support_.kernel || !linear_multiple(*support_.kernel)) return false;
    constexpr Index always_small = Index{1} << 22;
    const MatrixView values = std::visit([](const auto& form) { return Samples(form).values(); }, support_.vectors);
    const Index model_size = values.rows() * values.cols() + weights_.rows() * weights_.cols();
    return std::ssize(group_sizes_) * weights_.cols() <= std::max(always_small, 4 * model_size) / support_.features();
}

bool PreparedSupport::has_many_columns() const { return weights_.cols() >= 32; }

Matrix PreparedSupport::placed_weights(const Backend& backend) const {
    const bool fits = weights_.rows() * weights_.cols() * size_of(DType::float64) <= backend.memory_budget() / 4;
    return fits ? backend.resident(transposed(weights_), DType::float64) : Matrix();
}

void PreparedSupport::add_weighted(const Backend& backend, MatrixView values, const Matrix& placed, Range vectors,
                                   MutableMatrixView sums) const {
    const Matrix piece =
        placed.rows() > 0
            ? Matrix()
            : backend.resident(transposed(weights_.row_range(vectors.first, vectors.count)), DType::float64);
    const MatrixView weights =
        transposed(placed.rows() > 0 ? placed.view().col_range(vectors.first, vectors.count) : piece.view());
    if (!has_many_columns()) return backend.blocks().add_weighted_rows(values, weights, sums);
    const Matrix exact = values.dtype() == DType::float64 ? Matrix() : backend.resident(values, DType::float64);
    backend.dense().multiply(1, transposed(exact.rows() > 0 ? exact.view() : values), weights, 1, sums);
}

Workload PreparedSupport::workload(const Samples& x) const {
    if (is_primal()) {
        const MatrixView values = x.values();
        const Index products = x.sparse() != nullptr ? 0 : values.rows() * values.cols();  // Those are the host's.
        return {static_cast<double>(products) * static_cast<double>(std::ssize(group_sizes_) * weights_.cols()),
                values.space()};
    }
    const double pairs = static_cast<double>(x.rows()) * static_cast<double>(support_.count());
    const Index dims = !support_.kernel ? 0 : runs_dense(x) ? support_.features() : 256;
    const Workload work{pairs * operations_per_pair(dims, weights_.cols()), x.values().space(), false, dims};
    const auto* vectors = std::get_if<Matrix>(&support_.vectors);
    return vectors != nullptr && support_.kernel && runs_dense(x)
               ? work.in(common_dtype(x.values().dtype(), vectors->dtype()))
               : work;
}

bool PreparedSupport::runs_dense(const Samples& x) const {
    if (!support_.kernel) return false;
    const auto* sparse = std::get_if<SparseMatrix>(&support_.vectors);
    if (sparse != nullptr && !is_better_dense(sparse->view())) return false;
    const auto is_known = [&](std::int32_t column) { return column < support_.features(); };
    return x.cols() <= support_.features() || x.sparse() == nullptr ||
           std::ranges::all_of(x.sparse()->columns, is_known);
}

void PreparedSupport::for_each_sums(const Context::Impl& context, const Samples& x, const Use& use) const {
    require((x.precomputed() == nullptr) == support_.kernel.has_value(),
            "the model was trained on {}, and so must X be",
            support_.kernel ? "features" : "precomputed kernel values");
    if (x.sparse() != nullptr) check_layout(*x.sparse());
    require(support_.kernel || x.cols() == support_.features(),
            "X has {} columns, but a precomputed kernel needs one for each of the {} training rows", x.cols(),
            support_.features());
    if (x.sparse() == nullptr) require_trained_features(x.cols(), support_.features());

    // Where much has to cross to a device, one share's copies overlap another's work.
    constexpr Index smallest_copy_worth_hiding = Index{64} << 20;
    const MatrixView values = x.values();
    const bool large = values.rows() * values.cols() * size_of(values.dtype()) >= smallest_copy_worth_hiding;
    Backends workers;
    for (const std::shared_ptr<const Backend>& device : context.backends_for(workload(x))) {
        int ways = large && values.space() != device->space() ? device->streams() : 1;
        // The products of many classes are each too small to share among threads.
        if (device->space().is_host() && has_many_columns())
            ways = static_cast<int>(std::clamp<Index>(x.rows() / 64, 1, device->threads()));
        add_workers(workers, device, ways);
    }

    const bool primal = is_primal();
    const bool dense = primal || runs_dense(x);
    const Index width = std::ssize(group_sizes_) * weights_.cols();
    const auto work = [&](int worker, const ProgressCallback& progress) {
        const Backend& backend = *workers[worker];
        const Range share = share_of(x.rows(), std::ssize(workers), worker);
        // Rows that change their form on the way are held too.
        const Index converted = primal  ? 0
                                : dense ? (x.sparse() != nullptr ? support_.features() : 0)
                                        : (x.dense() != nullptr ? x.cols() : 0);
        const Index per_row = width + converted + (dense && !primal && has_many_columns() ? 2 * support_.count() : 0);
        // Each pass reads all the weights, which pays only for enough rows.
        const Index wanted = backend.space().is_host() ? std::max<Index>((Index{1} << 22) / per_row, 64)
                                                       : std::max<Index>((Index{1} << 24) / per_row, 1024);
        const Index with_room = divide_up(backend.memory_budget() / 4 / size_of(DType::float64) + 1, per_row);
        const Index step = std::min({wanted, with_room, share.count, dense ? share.count : 8192});
        if (step == 0) return;
        const Summer summer = primal            ? primal_summer(backend, x)
                              : dense           ? dense_summer(backend, x)
                              : support_.kernel ? sparse_summer(backend, x, step)
                                                : precomputed_summer(backend, values, step);
        Matrix sums = backend.scratch_matrix(DType::float64, step, width);
        for (Index first = share.first; first < share.end(); first += step) {
            const Range rows = piece_at(first, step, share.end());
            const MutableMatrixView batch_sums = sums.mutable_view().row_range(0, rows.count);
            summer(rows, batch_sums, [&](double part) {
                progress((static_cast<double>(first - share.first) + part * static_cast<double>(rows.count)) /
                         static_cast<double>(share.count));
            });
            use(backend, rows, batch_sums);
        }
    };
    run_workers(workers, work, [&](double fraction) { context.report("predicting", fraction); });
}

PreparedSupport::Summer PreparedSupport::primal_summer(const Backend& backend, const Samples& x) const {
    const std::scoped_lock lock(mutex_);
    if (!primal_) {
        const double multiple = linear_multiple(kernel()).value_or(1);
        Matrix all(DType::float64, support_.features(), std::ssize(group_sizes_) * weights_.cols());
        for (Index group = 0, first = 0; group < std::ssize(group_sizes_); first += group_sizes_[group++]) {
            const Range run{first, group_sizes_[group]};
            const MatrixView weights = weights_.row_range(run.first, run.count);
            backend.copy(sparse_
                             ? weight_vectors(multiple, sparse_->view(), numbers_in(run), weights)
                             : weight_vectors(backend, multiple,
                                              std::get<Matrix>(support_.vectors).view().row_range(run.first, run.count),
                                              weights),
                         all.mutable_view().col_range(group * weights_.cols(), weights_.cols()));
        }
        primal_ = std::move(all);
    }
    if (const SparseView* sparse = x.sparse()) {
        return [&backend, sparse, vectors = *primal_](Range rows, MutableMatrixView sums,
                                                      const ProgressCallback& progress) {
            backend.copy(products_of(row_range(*sparse, rows), {"X", rows.first}, vectors), sums);
            progress(1);
        };
    }
    return [&backend, &x, vectors = backend.resident(*primal_, DType::float64)](Range rows, MutableMatrixView sums,
                                                                                const ProgressCallback& progress) {
        write_products(backend, x.values().row_range(rows.first, rows.count), {"X", rows.first}, vectors, sums);
        progress(1);
    };
}

PreparedSupport::Summer PreparedSupport::dense_summer(const Backend& backend, const Samples& x) const {
    const std::scoped_lock lock(mutex_);
    if (!dense_) dense_ = to_dense(std::get<SparseMatrix>(support_.vectors).view());
    const DType dtype = common_dtype(x.values().dtype(), dense_->dtype());
    const PairOperator& pairs = operators_
                                    .try_emplace({backend.name(), dtype}, kernel(), *dense_, Origin{"support_vectors"},
                                                 dtype, has_many_columns() ? std::vector<Index>() : group_sizes_)
                                    .first->second;
    const Matrix placed = has_many_columns() ? placed_weights(backend) : Matrix();
    return [=, this, &backend, &x, &pairs](Range rows, MutableMatrixView sums, const ProgressCallback& progress) {
        Matrix densified;
        if (x.sparse() != nullptr) {
            SparseView batch = row_range(*x.sparse(), rows);
            batch.cols = support_.features();
            densified = to_dense(batch);
        }
        const MatrixView points =
            x.sparse() != nullptr ? densified.view() : x.values().row_range(rows.first, rows.count);
        const PairOperator::Targets targets{points, {"X", rows.first}};
        if (!has_many_columns()) return pairs.reduce(backend, Reduction::sum, targets, weights_, sums, progress);
        Matrix values = backend.scratch_matrix(dtype, rows.count, support_.count());
        pairs.matrix(backend, targets, values.mutable_view(), progress);
        const Matrix exact = backend.resident(values, DType::float64);
        backend.fill(sums, 0);
        for (const auto& [vectors, column] : pieces(support_.count())) {
            add_weighted(backend, transposed(exact.view().col_range(vectors.first, vectors.count)), placed, vectors,
                         sums.col_range(column, weights_.cols()));
        }
    };
}

std::vector<std::pair<Range, Index>> PreparedSupport::pieces(Index size) const {
    std::vector<std::pair<Range, Index>> all;
    for (Index group = 0, end = 0; group < std::ssize(group_sizes_); ++group) {
        const Index start = std::exchange(end, end + group_sizes_[group]);
        for (Index first = start; first < end; first += size)
            all.emplace_back(piece_at(first, size, end), group * weights_.cols());
    }
    return all;
}

PreparedSupport::Summer PreparedSupport::sparse_summer(const Backend& backend, const Samples& x, Index step) const {
    const std::scoped_lock lock(mutex_);
    if (!sparse_) sparse_ = SparseMatrix::from_dense(std::get<Matrix>(support_.vectors));
    const auto terms = std::make_shared<const SparseKernel>(backend, kernel(), std::max(x.cols(), support_.features()));
    if (x.sparse() != nullptr) terms->largest_value(*x.sparse());
    const auto runs = pieces(rows_per_block(backend, step, 256, DType::float64));
    const auto sources = std::make_shared<std::vector<SparsePoints>>();
    for (const auto& [vectors, column] : runs) sources->emplace_back(*terms, sparse_->view(), numbers_in(vectors));
    const Matrix placed = placed_weights(backend);

    return [=, this, &backend, &x](Range rows, MutableMatrixView sums, const ProgressCallback& progress) {
        SparseMatrix converted;
        if (x.sparse() == nullptr) {
            converted = as_sparse(backend, x.values().row_range(rows.first, rows.count), {"X", rows.first});
            terms->largest_value(converted.view());
        }
        const SparsePoints targets(*terms, x.sparse() != nullptr ? row_range(*x.sparse(), rows) : converted.view(),
                                   numbers_in({0, rows.count}));
        backend.fill(sums, 0);
        for (std::size_t i = 0; i < runs.size(); ++i) {
            const auto [vectors, column] = runs[i];
            Matrix block = backend.scratch_matrix(DType::float64, vectors.count, rows.count);
            (*sources)[i].block(backend, targets, block.mutable_view());
            add_weighted(backend, block, placed, vectors, sums.col_range(column, weights_.cols()));
            backend.finish();
            progress(static_cast<double>(i + 1) / static_cast<double>(runs.size()));
        }
    };
}

PreparedSupport::Summer PreparedSupport::precomputed_summer(const Backend& backend, MatrixView values,
                                                            Index step) const {
    const auto runs = pieces(rows_per_block(backend, step, 0, DType::float64));
    const Matrix placed = placed_weights(backend);
    return [=, this, &backend](Range rows, MutableMatrixView sums, const ProgressCallback& progress) {
        backend.fill(sums, 0);
        for (const auto& [vectors, column] : runs) {
            Matrix block = backend.scratch_matrix(values.dtype(), vectors.count, rows.count);
            backend.gather(transposed(values.row_range(rows.first, rows.count)),
                           std::span(support_.rows).subspan(vectors.first, vectors.count), block.mutable_view());
            add_weighted(backend, block, placed, vectors, sums.col_range(column, weights_.cols()));
            backend.finish();
            progress(static_cast<double>(vectors.end()) / static_cast<double>(support_.count()));
        }
    };
}

}  // namespace mercer
