// The forms of `KernelRows` that leave the data where it is, and keep a list of its rows on the host.

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "ops/pairs/block_ops.hpp"
#include "ops/pairs/linear_sums.hpp"
#include "ops/pairs/point_set.hpp"
#include "ops/pairs/sparse_points.hpp"
#include "ops/svm/kernel_rows.hpp"

namespace mercer {
namespace {

std::vector<Index> picked(std::span<const Index> order, std::span<const Index> places) {
    std::vector<Index> rows(places.size());
    std::ranges::transform(places, rows.begin(), [&](Index place) { return order[place]; });
    return rows;
}

std::vector<Index> picked(const Backend& backend, std::span<const Index> order, RowChoice choice) {
    std::vector<Index> places = numbers_in({0, choice.count});
    if (choice.list != nullptr) backend.download(choice.list, places.data(), choice.count * Index{sizeof(Index)});
    return picked(order, places);
}

/// Gives a form its `subset`: a copy with a shorter list.
template <class Form>
class ListedRows : public KernelRows {
public:
    RowCosts costs() const override { return costs_; }
    double largest_value() const override { return largest_; }

    std::unique_ptr<KernelRows> subset(const Backend& /*backend*/, std::span<const Index> rows) const override {
        auto fewer = std::make_unique<Form>(static_cast<const Form&>(*this));
        fewer->order_ = picked(order_, rows);
        return fewer;
    }

private:
    friend Form;
    explicit ListedRows(std::span<const Index> order) : order_(order.begin(), order.end()) {}

    std::vector<Index> order_;
    RowCosts costs_;
    double largest_ = 0;
};

class PrecomputedRows final : public ListedRows<PrecomputedRows> {
    struct Chosen : ChosenRows {
        std::vector<Index> rows;
    };

public:
    PrecomputedRows(const Backend& backend, MatrixView values, std::span<const Index> order, DType dtype)
        : ListedRows(order), values_(values) {
        costs_ = {.dtype = dtype, .dims = 64};
        const Index step = rows_per_block(backend, values.cols(), 0, DType::float64);
        for (Index first = 0; first < values.rows(); first += step) {
            const Range rows = piece_at(first, step, values.rows());
            const Matrix piece = backend.resident(values.row_range(first, rows.count), values.dtype());
            largest_ = std::max(largest_, std::sqrt(checked_spread(backend, piece, nullptr, {"X", first}).largest));
        }
    }

    Choice choose(const Backend& backend, RowChoice rows, Index first) const override {
        auto chosen = std::make_unique<Chosen>();
        chosen->count = rows.count;
        chosen->rows = picked(backend, std::span(order_).subspan(first), rows);
        return chosen;
    }

    void block(const Backend& backend, const ChosenRows& a, const ChosenRows& b, MutableMatrixView out) const override {
        if (out.empty()) return;
        // On the CPU, picking columns is quick only while the rows' cache lines stay near.
        const Index step = std::min(rows_per_block(backend, values_.cols(), 0, DType::float64),
                                    backend.space().is_host() ? 48 : a.count);
        Matrix whole_rows = backend.scratch_matrix(out.dtype(), std::min(step, a.count), values_.cols());
        for (Index first = 0; first < a.count; first += step) {
            const Index count = piece_at(first, step, a.count).count;
            const MutableMatrixView batch = whole_rows.mutable_view().row_range(0, count);
            backend.gather(values_, std::span(static_cast<const Chosen&>(a).rows).subspan(first, count), batch);
            backend.gather(transposed(batch), static_cast<const Chosen&>(b).rows,
                           transposed(out.row_range(first, count)));
        }
    }

private:
    MatrixView values_;
};

class SparseRows final : public ListedRows<SparseRows> {
    struct Chosen : ChosenRows {
        explicit Chosen(SparsePoints given) : points(std::move(given)) { count = points.count(); }
        SparsePoints points;
    };

public:
    SparseRows(const Backend& backend, const Kernel& kernel, const SparseView& x, std::span<const Index> order,
               DType dtype)
        : ListedRows(order),
          kernel_(std::make_shared<const SparseKernel>(backend, kernel, x.cols)),
          x_(x),
          linear_multiple_(linear_multiple(kernel)) {
        const Index entries = divide_up(x.values.rows(), x.rows()) * kernel_->features_per_entry();
        costs_ = {.dtype = dtype,
                  .dims = 256 + entries,
                  .bytes_per_chosen_row = SparsePoints::bytes_per_row(entries),
                  .fuses_sums = linear_multiple_.has_value(),
                  .is_linear = linear_multiple_.has_value()};
        largest_ = kernel_->largest_value(x);
    }

    Choice choose(const Backend& backend, RowChoice rows, Index first) const override {
        return std::make_unique<Chosen>(
            SparsePoints(*kernel_, x_, picked(backend, std::span(order_).subspan(first), rows)));
    }

    void block(const Backend& backend, const ChosenRows& a, const ChosenRows& b, MutableMatrixView out) const override {
        static_cast<const Chosen&>(a).points.block(backend, static_cast<const Chosen&>(b).points, out);
    }

    void add_sums(const Backend& backend, const ChosenRows& targets, const ChosenRows& sources, MatrixView weights,
                  MutableMatrixView out) const override {
        if (!linear_multiple_) return KernelRows::add_sums(backend, targets, sources, weights, out);
        static_cast<const Chosen&>(targets).points.add_linear_sums(
            backend, *linear_multiple_, static_cast<const Chosen&>(sources).points, weights, out);
    }

private:
    std::shared_ptr<const SparseKernel> kernel_;
    SparseView x_;
    std::optional<double> linear_multiple_;
};

}  // namespace

std::unique_ptr<KernelRows> sparse_rows(const Backend& backend, const Kernel& kernel, const SparseView& x,
                                        std::span<const Index> order, DType dtype) {
    return std::make_unique<SparseRows>(backend, kernel, x, order, dtype);
}

std::unique_ptr<KernelRows> precomputed_rows(const Backend& backend, MatrixView x, std::span<const Index> order,
                                             DType dtype) {
    require(x.rows() == x.cols(), "a precomputed kernel must be a square matrix, not {} × {}", x.rows(), x.cols());
    return std::make_unique<PrecomputedRows>(backend, x, order, dtype);
}

}  // namespace mercer
