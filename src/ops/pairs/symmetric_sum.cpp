#include "ops/pairs/symmetric_sum.hpp"

#include <algorithm>
#include <cmath>

namespace mercer {

bool SymmetricSum::suits(const Backend& backend, const Kernel& kernel, MatrixView points, DType dtype) {
    constexpr Index fewest_rows = 4 * TileLists::size;
    // CPU threads keep a few sums of their own for each point.
    const Index partial_sums = backend.space().is_host() ? Index{4} * backend.threads() : 0;
    const Index bytes = bytes_per_point(backend, kernel, dtype, points.cols(), 2) + partial_sums * sizeof(double);
    return points.rows() >= fewest_rows && points.rows() <= backend.memory_budget() / bytes &&
           kernel.impl().falls_from_one() && !Factors(kernel).has_products();
}

SymmetricSum::SymmetricSum(const Backend& backend, const Kernel& kernel, MatrixView points, DType dtype)
    : points_(backend.resident(points, dtype)) {
    const double side = std::sqrt(operations_per_slice(backend, kernel, points.cols(), dtype) /
                                  operations_per_pair(kernel, points.cols(), 1));
    const Index step =
        round_up(divide_up(points.rows(), divide_up(points.rows(), static_cast<Index>(side) + 1)), TileLists::size);
    for (Index first = 0; first < points.rows(); first += step) blocks_.push_back(piece_at(first, step, points.rows()));

    for (const KernelTerm& kernel_term : kernel.impl().terms) {
        const PointSet set(backend, kernel_term, points_, {"sources"});
        Term& term = terms_.emplace_back(Term{set, set.plan(backend, set.mapped_points()), {}});
        for (const Range rows : blocks_) {
            const MatrixView coordinates = set.mapped_points().coordinates.view().row_range(rows.first, rows.count);
            term.blocks.push_back(backend.kernels().pack(term.plan, coordinates, {rows.count}));
        }
    }
    backend.finish();
}

void SymmetricSum::apply(const Backend& backend, MatrixView weights, MutableMatrixView out,
                         const ProgressCallback& progress) const {
    const KernelOps& ops = backend.kernels();
    const Matrix device_weights = backend.resident(weights, weights.dtype());
    checked_spread(backend, device_weights, nullptr, {"weights"});
    Matrix sums = backend.scratch_matrix(DType::float64, points_.rows(), 1);
    backend.fill(sums.mutable_view(), 0);

    const auto side = [&](const Term& term, std::size_t block) -> WeightedPoints {
        const Range rows = blocks_[block];
        return {term.blocks[block], device_weights.view().row_range(rows.first, rows.count),
                sums.mutable_view().row_range(rows.first, rows.count)};
    };
    const std::size_t count = blocks_.size();
    for (std::size_t i = 0, done = 0; i < count; ++i) {
        for (std::size_t j = i; j < count; ++j) {
            for (const Term& term : terms_) {
                const WeightedPoints a = side(term, i);
                const WeightedPoints b = side(term, j);
                if (ops.mutual_sums_pay(term.plan)) {
                    ops.add_mutual_sums(term.plan, a, b);
                    continue;
                }
                ops.add_sums(term.plan, a.points, b.points, b.weights, a.sums, {});
                if (i != j) ops.add_sums(term.plan, b.points, a.points, a.weights, b.sums, {});
            }
            backend.finish();
            progress(2 * static_cast<double>(++done) / static_cast<double>(count * (count + 1)));
        }
    }
    backend.copy(sums, out);
    backend.finish();
}

}  // namespace mercer
