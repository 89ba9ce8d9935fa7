#include "ops/svm/row_shard.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "math/balanced_order.hpp"
#include "ops/pairs/block_ops.hpp"
#include "ops/pairs/linear_sums.hpp"
#include "ops/pairs/point_set.hpp"
#include "ops/pairs/sparse_points.hpp"
#include "ops/pairs/term_blocks.hpp"

namespace mercer {

/// The shard's rows, as the targets of sums over sources that are not known in advance.
class RowShard::Targets {
public:
    virtual ~Targets() = default;

    virtual double largest_value() const = 0;
    virtual Index sources_at_once() const = 0;
    virtual void add_sums(const RowBundle& sources, MatrixView weights, MutableMatrixView out) = 0;
};

namespace {

class DenseTargets final : public RowShard::Targets {
public:
    DenseTargets(const Backend& backend, const Kernel& kernel, MatrixView x, std::span<const Index> rows, DType dtype)
        : backend_(backend),
          factors_(kernel),
          linear_multiple_(linear_multiple(kernel)),
          sources_per_slice_(operations_per_slice(backend, kernel, x.cols(), dtype) /
                             (operations_per_pair(kernel, x.cols(), 1) * static_cast<double>(rows.size()))) {
        const Index bytes = std::ssize(rows) * bytes_per_point(backend, kernel, dtype, x.cols(), 1);
        if (bytes > backend.budget().limit) {
            throw OutOfMemory(
                fmt::format("training on {} needs over {}, and may use {}; raise max_memory or use more ranks",
                            backend.name(), readable_size(bytes), readable_size(backend.budget().limit)));
        }
        Matrix points = backend.scratch_matrix(dtype, std::ssize(rows), x.cols());
        backend.gather(x, rows, points.mutable_view());
        sets_ = point_sets(backend, factors_, points, {.name = "X", .rows = rows});
        packed_.resize(sets_.size());
    }

    double largest_value() const override { return mercer::largest_value(factors_, sets_); }

    Index sources_at_once() const override {
        const Matrix& points = sets_.front().mapped_points().coordinates;
        if (linear_multiple_) return INT32_MAX;
        if (factors_.has_products())
            return rows_per_block(backend_, points.rows(), std::ssize(sets_) * points.cols(), DType::float64);
        return 1 + static_cast<Index>(sources_per_slice_);
    }

    void add_sums(const RowBundle& sources, MatrixView weights, MutableMatrixView out) override {
        const KernelOps& ops = backend_.kernels();
        const auto& on_host = std::get<Matrix>(sources);
        if (linear_multiple_) {
            return add_products(backend_, sets_.front().mapped_points().coordinates,
                                weight_vectors(backend_, *linear_multiple_, on_host, weights), out);
        }
        const Matrix points = backend_.resident(on_host, on_host.dtype());
        for (const Range term : factors_.terms) {
            std::vector<MappedPoints> mapped(term.count);
            std::vector<PackedPoints> packed(term.count);
            std::vector<FactorPair> pairs;
            for (Index f = 0; f < term.count; ++f) {
                const PointSet& set = sets_[term.first + f];
                Packed& kept = packed_[term.first + f];
                // Sources that lie further out than these rows may need a more careful plan.
                mapped[f] = set.map(backend_, points, {"X"});
                if (const KernelPlan plan = set.plan(backend_, mapped[f]);
                    kept.points.count == 0 || plan.kind() != kept.plan.kind()) {
                    kept = {plan, {}};
                    kept.points = ops.pack(plan, set.mapped_points().coordinates, {out.rows()});
                }
                packed[f] = ops.pack(kept.plan, mapped[f].coordinates, {points.rows()});
                pairs.push_back({kept.plan, packed[f], kept.points});
            }
            term.count > 1 ? add_term_sums(backend_, pairs, weights, out)
                           : ops.add_sums(pairs[0].plan, pairs[0].b, pairs[0].a, weights, out, {});
        }
    }

private:
    struct Packed {
        KernelPlan plan;
        PackedPoints points;
    };

    const Backend& backend_;
    Factors factors_;
    std::optional<double> linear_multiple_;
    double sources_per_slice_;
    std::vector<PointSet> sets_;
    std::vector<Packed> packed_;  ///< For each set, by the plan last used.
};

class SparseTargets final : public RowShard::Targets {
public:
    SparseTargets(const Backend& backend, const Kernel& kernel, const SparseView& x, std::vector<Index> rows)
        : backend_(backend),
          x_(x),
          linear_multiple_(linear_multiple(kernel)),
          kernel_(backend, kernel, x.cols),
          points_(kernel_, x, std::move(rows)) {}

    double largest_value() const override { return kernel_.largest_value(x_); }

    Index sources_at_once() const override {
        if (linear_multiple_) return INT32_MAX;
        return rows_per_block(backend_, points_.count(), 256 + divide_up(x_.values.rows(), x_.rows()), DType::float64);
    }

    void add_sums(const RowBundle& sources, MatrixView weights, MutableMatrixView out) override {
        const auto& sparse = std::get<SparseMatrix>(sources);
        const SparsePoints points(kernel_, sparse.view(), numbers_in({0, sparse.rows()}));
        if (linear_multiple_) return points_.add_linear_sums(backend_, *linear_multiple_, points, weights, out);
        Matrix values = backend_.scratch_matrix(sparse.dtype(), sparse.rows(), points_.count());
        points.block(backend_, points_, values.mutable_view());
        backend_.blocks().add_weighted_rows(values, weights, out);
    }

private:
    const Backend& backend_;
    SparseView x_;
    std::optional<double> linear_multiple_;
    SparseKernel kernel_;
    SparsePoints points_;
};

}  // namespace

RowShard::RowShard(const Backend& backend, Kernel kernel, const RowsView& x, std::vector<Index> rows, DType dtype)
    : backend_(&backend), kernel_(std::move(kernel)), x_(x), rows_(std::move(rows)), dtype_(dtype) {}

std::shared_ptr<RowShard::Targets> RowShard::prepare() const {
    if (const auto* sparse = std::get_if<SparseView>(&x_))
        return std::make_shared<SparseTargets>(*backend_, kernel_, *sparse, rows_);
    return std::make_shared<DenseTargets>(*backend_, kernel_, std::get<MatrixView>(x_), rows_, dtype_);
}

double RowShard::largest_value() const { return rows_.empty() ? 0 : prepare()->largest_value(); }

std::vector<Index> RowShard::rows_at(std::span<const Index> places) const {
    std::vector<Index> rows(places.size());
    std::ranges::transform(places, rows.begin(), [&](Index place) { return rows_[place]; });
    return rows;
}

RowShard RowShard::subset(std::span<const Index> places) const {
    return {*backend_, kernel_, x_, rows_at(places), dtype_};
}

RowBundle RowShard::copy(std::span<const Index> places) const {
    return copy_rows(*backend_, x_, rows_at(places), dtype_);
}

std::unique_ptr<KernelRows> RowShard::rows_of(const RowBundle& bundle, std::span<const Index> order) const {
    if (const auto* sparse = std::get_if<SparseMatrix>(&bundle))
        return sparse_rows(*backend_, kernel_, sparse->view(), order, dtype_);
    return dense_rows(*backend_, kernel_, std::get<Matrix>(bundle), order, dtype_);
}

void RowShard::add_sums(const RowBundle& sources, std::span<const double> weights, MutableMatrixView out,
                        const std::function<void()>& poll) const {
    const std::vector<int> order = balanced_order(weights);
    if (rows_.empty() || order.empty()) return;
    if (!targets_) targets_ = prepare();
    const Index step = targets_->sources_at_once();
    for (Index first = 0; first < std::ssize(order); first += step) {
        const auto piece = std::span(order).subspan(first, piece_at(first, step, std::ssize(order)).count);
        const std::vector<Index> rows(piece.begin(), piece.end());
        std::vector<double> chosen_weights(rows.size());
        std::ranges::transform(rows, chosen_weights.begin(), [&](Index row) { return weights[row]; });
        const DeviceArray<double> on_device(*backend_, chosen_weights);
        targets_->add_sums(copy_rows(*backend_, view_of(sources), rows, dtype_),
                           {on_device.data(), on_device.size(), 1, backend_->space()}, out);
        backend_->finish();
        poll();
    }
}

}  // namespace mercer
