#include "ops/recomputed_values.hpp"

namespace mercer {

RecomputedValues::RecomputedValues(const Backend& backend, const KernelSource& source, const DualLayout& layout)
    : backend_(backend), source_(source), layout_(layout) {
    for (int side = 0; side < 2; ++side) {
        const Range rows = layout.rows[side];
        sides_[side] =
            backend.kernels().pack(source.plan, source.points.row_range(rows.first, rows.count), {rows.count});
    }
}

double RecomputedValues::bytes_needed(const Backend& backend, const BatchShape& shape) {
    return static_cast<double>(shape.variables + shape.capacity) *
           static_cast<double>(backend.kernels().bytes_per_point(shape.dtype, shape.dims, 1));
}

void RecomputedValues::fill_blocks(const DualBatch& batch, std::span<const Round> /*rounds*/) {
    const int size = status(batch).set_size;
    const PackedPoints set = backend_.kernels().pack(source_.plan, source_.points, {size, batch.set_rows});
    const MutableMatrixView block(batch.blocks, batch.dtype, size, size, batch.capacity, 1, backend_.space());
    backend_.kernels().block(source_.plan, set, set, block);
}

void RecomputedValues::update_gradient(const DualBatch& batch, std::span<const Round> /*rounds*/) {
    const int count = status(batch).moved;
    const PackedPoints moved = backend_.kernels().pack(source_.plan, source_.points, {count, batch.moved_rows});
    const MatrixView weights(batch.gradient_weights, count, 1, backend_.space());
    for (int side = 0; side < 2; ++side) {
        const MutableMatrixView gradient(batch.gradient + layout_.first_variable(side), sides_[side].count, 1,
                                         backend_.space());
        backend_.kernels().add_sums(source_.plan, sides_[side], moved, weights, gradient, {});
    }
}

DualStatus RecomputedValues::status(const DualBatch& batch) const {
    DualStatus status;
    backend_.download(batch.status, &status, sizeof status);
    return status;
}

}  // namespace mercer
