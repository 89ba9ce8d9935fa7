#include "core/checks.hpp"
#include "ops/device/tasks.hpp"
#include "ops/pairs/linear_sums.hpp"
#include "ops/pairs/point_set.hpp"
#include "ops/pairs/term_blocks.hpp"
#include "ops/svm/kernel_rows.hpp"

namespace mercer {
namespace {

/// What the subsets of some rows share. The plans are valid while the sets live.
struct Planned {
    Factors factors;
    std::vector<PointSet> sets;
    std::vector<KernelPlan> plans;
    std::optional<double> linear_multiple;
};

/// Under a linear kernel, with the rows themselves.
struct ChosenPoints : ChosenRows {
    Matrix points;
};

class DenseRows final : public KernelRows {
public:
    /// `coordinates` are the rows as each factor sees them.
    DenseRows(const Backend& backend, std::shared_ptr<const Planned> planned, std::vector<Matrix> coordinates,
              DType dtype)
        : planned_(std::move(planned)), plans_(planned_->plans), coordinates_(std::move(coordinates)) {
        costs_ = {.dtype = plans_.size() == 1 ? plans_.front().dtype : dtype,
                  .fuses_sums = !planned_->factors.has_products(),
                  .is_linear = planned_->linear_multiple.has_value(),
                  .arithmetic = DType::float32};
        for (const Matrix& points : coordinates_)
            costs_.held_bytes += points.rows() * points.cols() * size_of(points.dtype());
        for (const KernelPlan& plan : plans_) {
            costs_.dims += plan.dims;
            costs_.arithmetic = common_dtype(costs_.arithmetic, plan.dtype);
            costs_.bytes_per_chosen_row +=
                backend.kernels().bytes_per_point(plan.dtype, (plan.swaps_coordinates() ? 2 : 1) * plan.dims, 1);
        }
    }

    RowCosts costs() const override { return costs_; }

    double largest_value() const override { return mercer::largest_value(planned_->factors, planned_->sets); }

    const KernelPlan* only_plan() const override {
        return plans_.size() == 1 && plans_.front().factor == 1 ? &plans_.front() : nullptr;
    }

    Choice choose(const Backend& backend, RowChoice rows, Index first) const override {
        auto chosen = std::make_unique<ChosenPoints>();
        chosen->count = rows.count;
        for (std::size_t f = 0; f < plans_.size(); ++f) {
            const MatrixView from_first = coordinates_[f].view().row_range(first, coordinates_[f].rows() - first);
            chosen->packed.push_back(backend.kernels().pack(plans_[f], from_first, rows));
        }
        if (costs_.is_linear) chosen->points = points_of(backend, rows, first);
        return chosen;
    }

    void block(const Backend& backend, const ChosenRows& a, const ChosenRows& b, MutableMatrixView out) const override {
        if (const KernelPlan* plan = only_plan()) {
            backend.kernels().block(*plan, a.packed.front(), b.packed.front(), out);
            return;
        }
        backend.fill(out, 0);
        for (const Range term : planned_->factors.terms) add_term_block(backend, pairs_of(term, a, b), out);
    }

    void add_sums(const Backend& backend, const ChosenRows& targets, const ChosenRows& sources, MatrixView weights,
                  MutableMatrixView out) const override {
        if (const std::optional<double> multiple = planned_->linear_multiple) {
            const Matrix vectors =
                weight_vectors(backend, *multiple, static_cast<const ChosenPoints&>(sources).points, weights);
            return add_products(backend, static_cast<const ChosenPoints&>(targets).points, vectors, out);
        }
        for (const Range term : planned_->factors.terms) {
            const Index f = term.first;
            term.count > 1
                ? add_term_sums(backend, pairs_of(term, sources, targets), weights, out)
                : backend.kernels().add_sums(plans_[f], targets.packed[f], sources.packed[f], weights, out, {});
        }
    }

    std::unique_ptr<KernelRows> subset(const Backend& backend, std::span<const Index> rows) const override {
        std::vector<Matrix> fewer;
        for (const Matrix& points : coordinates_) {
            fewer.push_back(backend.scratch_matrix(points.dtype(), std::ssize(rows), points.cols()));
            backend.gather(points, rows, fewer.back().mutable_view());
        }
        return std::make_unique<DenseRows>(backend, planned_, std::move(fewer), costs_.dtype);
    }

private:
    Matrix points_of(const Backend& backend, RowChoice rows, Index first) const {
        const Matrix& all = coordinates_.front();
        if (rows.list == nullptr) return backend.resident(all.view().row_range(first, rows.count), all.dtype());
        Matrix points = backend.scratch_matrix(all.dtype(), rows.count, all.cols());
        backend.run(
            tasks::GatherRows{all.view().row_range(first, all.rows() - first), rows.list, points.mutable_view()});
        return points;
    }

    std::vector<FactorPair> pairs_of(Range term, const ChosenRows& a, const ChosenRows& b) const {
        std::vector<FactorPair> pairs;
        for (Index f = term.first; f < term.end(); ++f) pairs.push_back({plans_[f], a.packed[f], b.packed[f]});
        return pairs;
    }

    std::shared_ptr<const Planned> planned_;
    std::span<const KernelPlan> plans_;
    std::vector<Matrix> coordinates_;
    RowCosts costs_;
};

}  // namespace

std::unique_ptr<KernelRows> dense_rows(const Backend& backend, const Kernel& kernel, MatrixView x,
                                       std::span<const Index> order, DType dtype) {
    if (const Index bytes = x.rows() * x.cols() * size_of(dtype); 2 * bytes > backend.budget().limit) {
        throw OutOfMemory(
            fmt::format("training on {} needs over {}, and may use {}; raise max_memory or use fewer rows",
                        backend.name(), readable_size(2 * bytes), readable_size(backend.budget().limit)));
    }
    Matrix points = backend.scratch_matrix(dtype, x.rows(), x.cols());
    backend.gather(x, order, points.mutable_view());

    auto planned = std::make_shared<Planned>(Planned{Factors(kernel), {}, {}, linear_multiple(kernel)});
    planned->sets = point_sets(backend, planned->factors, points, {.name = "X", .rows = order});
    std::vector<Matrix> coordinates;
    for (const PointSet& set : planned->sets) {
        planned->plans.push_back(set.plan(backend, set.mapped_points()));
        coordinates.push_back(set.mapped_points().coordinates);
    }
    return std::make_unique<DenseRows>(backend, std::move(planned), std::move(coordinates), dtype);
}

}  // namespace mercer
