#include "ops/svm/kernel_rows.hpp"

#include <algorithm>

#include "ops/pairs/block_ops.hpp"

namespace mercer {

void KernelRows::add_sums(const Backend& backend, const ChosenRows& targets, const ChosenRows& sources,
                          MatrixView weights, MutableMatrixView out) const {
    Matrix values = backend.scratch_matrix(costs().dtype, sources.count, targets.count);
    block(backend, sources, targets, values.mutable_view());
    backend.blocks().add_weighted_rows(values, weights, out);
}

Index rows_per_block(const Backend& backend, Index columns, Index dims, DType dtype) {
    // A value is held as one factor's, in its term's product, and in the total.
    const auto width = static_cast<double>(std::max<Index>(columns, 1));
    const double by_memory =
        block_fraction * static_cast<double>(backend.memory_budget()) / (3 * sizeof(double) * width);
    const double by_time = backend.operations_per_slice(dtype) / (width * 4 * operations_per_pair(dims));
    return static_cast<Index>(std::max(std::min(by_memory, by_time), 1.0));
}

}  // namespace mercer
