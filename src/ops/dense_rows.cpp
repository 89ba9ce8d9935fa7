#include "core/checks.hpp"
#include "ops/kernel_rows.hpp"
#include "ops/point_set.hpp"

namespace mercer {
namespace {

/// One term of the kernel. The plan is valid while the set lives.
struct Term {
    std::shared_ptr<const PointSet> set;
    KernelPlan plan;
    Matrix coordinates;
};

class DenseRows final : public KernelRows {
public:
    DenseRows(const Backend& backend, std::vector<Term> terms, DType dtype) : terms_(std::move(terms)) {
        costs_ = {.dtype = terms_.size() == 1 ? terms_.front().plan.dtype : dtype, .fuses_sums = true};
        for (const auto& [set, plan, coordinates] : terms_) {
            costs_.dims += plan.dims;
            costs_.held_bytes += coordinates.rows() * coordinates.cols() * size_of(coordinates.dtype());
            costs_.bytes_per_chosen_row +=
                backend.kernels().bytes_per_point(plan.dtype, (plan.swaps_coordinates() ? 2 : 1) * plan.dims, 1);
        }
    }

    RowCosts costs() const override { return costs_; }

    double largest_value() const override {
        double largest = 0;
        for (const Term& term : terms_) largest += term.plan.factor * term.set->largest_value();
        return largest;
    }

    const KernelPlan* only_plan() const override {
        return terms_.size() == 1 && terms_.front().plan.factor == 1 ? &terms_.front().plan : nullptr;
    }

    Choice choose(const Backend& backend, RowChoice rows, Index first) const override {
        auto chosen = std::make_unique<ChosenRows>();
        chosen->count = rows.count;
        for (const auto& [set, plan, coordinates] : terms_) {
            const MatrixView from_first = coordinates.view().row_range(first, coordinates.rows() - first);
            chosen->packed.push_back(backend.kernels().pack(plan, from_first, rows));
        }
        return chosen;
    }

    void block(const Backend& backend, const ChosenRows& a, const ChosenRows& b, MutableMatrixView out) const override {
        if (const KernelPlan* plan = only_plan()) {
            backend.kernels().block(*plan, a.packed.front(), b.packed.front(), out);
            return;
        }
        backend.fill(out, 0);
        for (std::size_t t = 0; t < terms_.size(); ++t) {
            const KernelPlan& plan = terms_[t].plan;
            Matrix own = backend.scratch_matrix(plan.dtype, a.count, b.count);
            backend.kernels().block(plan, a.packed[t], b.packed[t], own.mutable_view());
            backend.add_scaled(own, plan.factor, out);
        }
    }

    void add_sums(const Backend& backend, const ChosenRows& targets, const ChosenRows& sources, MatrixView weights,
                  MutableMatrixView out) const override {
        for (std::size_t t = 0; t < terms_.size(); ++t) {
            backend.kernels().add_sums(terms_[t].plan, targets.packed[t], sources.packed[t], weights, out, {});
        }
    }

    std::unique_ptr<KernelRows> subset(const Backend& backend, std::span<const Index> rows) const override {
        std::vector<Term> terms = terms_;
        for (Term& term : terms) {
            Matrix fewer = backend.scratch_matrix(term.coordinates.dtype(), std::ssize(rows), term.coordinates.cols());
            backend.gather(term.coordinates, rows, fewer.mutable_view());
            term.coordinates = fewer;
        }
        return std::make_unique<DenseRows>(backend, std::move(terms), costs_.dtype);
    }

private:
    std::vector<Term> terms_;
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

    std::vector<Term> terms;
    for (const KernelTerm& term : kernel.impl().terms) {
        auto set = std::make_shared<const PointSet>(backend, term, points, Origin{.name = "X", .rows = order});
        terms.push_back({set, set->plan(backend, set->own()), set->own().coordinates});
    }
    return std::make_unique<DenseRows>(backend, std::move(terms), dtype);
}

}  // namespace mercer
