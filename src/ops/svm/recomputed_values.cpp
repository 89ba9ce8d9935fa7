#include "ops/svm/recomputed_values.hpp"

#include <algorithm>

#include "math/balanced_order.hpp"

namespace mercer {

RecomputedValues::RecomputedValues(const KernelSource& source, const DualLayout& layout)
    : KernelValues(source), layout_(layout), costs_(source.rows.costs()) {
    std::vector<Range> runs = {layout.rows[0]};
    if (layout.rows[0].end() == layout.rows[1].first && !layout.has_twins()) {
        runs.front().count += layout.rows[1].count;
    } else if (!layout.has_twins()) {
        runs.push_back(layout.rows[1]);
    }
    for (const Range rows : runs) targets_.push_back(source.rows.choose(source.backend, {rows.count}, rows.first));
}

double RecomputedValues::bytes_needed(const BatchShape& shape) {
    // The sources of a whole product come in pieces of an eighth of the variables at most.
    const Index rows = shape.variables + std::max(shape.capacity, shape.variables / 8);
    return static_cast<double>(rows) * static_cast<double>(shape.costs.bytes_per_chosen_row + 2 * sizeof(double));
}

void RecomputedValues::fill_blocks(const DualBatch& batch) { compute_block(batch); }

void RecomputedValues::update_gradient(const DualBatch& batch) {
    DualStatus status;
    source().backend.download(batch.status, &status, sizeof status);
    add_sums(batch, {status.moved, batch.moved_rows}, batch.gradient_weights);
}

void RecomputedValues::subtract_product(const DualBatch& batch) {
    const Backend& backend = source().backend;
    std::vector<double> coefficients(layout_.variables());
    backend.download(batch.coefficients, coefficients.data(), std::ssize(coefficients) * Index{sizeof(double)});
    for (int v = layout_.distinct_rows(); v < layout_.variables(); ++v)
        coefficients[v - layout_.distinct_rows()] += coefficients[v];
    std::vector<Index> rows;
    std::vector<double> weights;
    for (const int v : balanced_order(std::span(coefficients).first(layout_.distinct_rows()))) {
        rows.push_back(layout_.row(v));
        weights.push_back(-coefficients[v]);
    }
    const DeviceArray<Index> device_rows(backend, rows);
    const DeviceArray<double> device_weights(backend, weights);
    add_sums(batch, {device_rows.size(), device_rows.data()}, device_weights.data());
}

void RecomputedValues::compute_rows(RowChoice rows, MutableMatrixView out) const {
    const KernelRows::Choice chosen = source().rows.choose(source().backend, rows, 0);
    for (Index column = 0; const KernelRows::Choice& run : targets_) {
        if (run->count > 0) source().rows.block(source().backend, *chosen, *run, out.col_range(column, run->count));
        column += run->count;
    }
}

void RecomputedValues::add_sums(const DualBatch& batch, RowChoice rows, const double* weights) {
    const Backend& backend = source().backend;
    const Index targets = layout_.distinct_rows();
    const auto by_time = costs_.is_linear
                             ? rows.count
                             : static_cast<Index>(backend.operations_per_slice(costs_.arithmetic) /
                                                  operations_per_pair(costs_.dims) / static_cast<double>(targets));
    const Index step = costs_.fuses_sums ? std::clamp<Index>(by_time, 1, std::max<Index>(batch.capacity, targets / 8))
                                         : rows_per_block(backend, targets, costs_.dims, costs_.arithmetic);

    // If both sides are the same rows, the sums are computed once and added to each.
    const MutableMatrixView gradient(batch.gradient, layout_.variables(), 1, backend.space());
    Matrix shared = layout_.has_twins() ? backend.scratch_matrix(DType::float64, targets, 1) : Matrix();
    if (layout_.has_twins()) backend.fill(shared.mutable_view(), 0);
    const MutableMatrixView sums = layout_.has_twins() ? shared.mutable_view() : gradient;

    for (Index first = 0; first < rows.count; first += step) {
        if (first > 0) {
            backend.finish();
            source().poll();
        }
        const Index count = piece_at(first, step, rows.count).count;
        const KernelRows::Choice sources = source().rows.choose(backend, {count, rows.list + first}, 0);
        for (Index variable = 0; const KernelRows::Choice& run : targets_) {
            source().rows.add_sums(backend, *run, *sources, {weights + first, count, 1, backend.space()},
                                   sums.row_range(variable, run->count));
            variable += run->count;
        }
    }
    if (!layout_.has_twins()) return;
    for (int side = 0; side < 2; ++side) backend.add_scaled(shared, 1, gradient.row_range(side * targets, targets));
}

}  // namespace mercer
