#include "ops/pairs/term_blocks.hpp"

#include "ops/device/dense_ops.hpp"
#include "ops/device/tasks.hpp"

namespace mercer {
namespace {

/// The product of the factors other than `left_out`, without their multiples.
Matrix product_of(const Backend& backend, TermPairs term, std::size_t left_out = SIZE_MAX) {
    Matrix product;
    for (std::size_t f = 0; f < term.size(); ++f) {
        if (f == left_out) continue;
        const auto& [plan, a, b] = term[f];
        Matrix values = backend.scratch_matrix(plan.dtype, a.count, b.count);
        backend.kernels().block(plan, a, b, values.mutable_view());
        if (product.view().empty() || size_of(values.dtype()) > size_of(product.dtype())) std::swap(values, product);
        if (!values.view().empty()) backend.run(tasks::MultiplyValues{values, product.mutable_view()});
    }
    return product;
}

}  // namespace

void add_term_block(const Backend& backend, TermPairs term, MutableMatrixView out) {
    if (!out.empty()) backend.add_scaled(product_of(backend, term), term.front().plan.factor, out);
}

void add_term_sums(const Backend& backend, TermPairs term, MatrixView weights, MutableMatrixView out) {
    if (out.empty() || weights.empty()) return;
    const Matrix values = product_of(backend, term);
    const double factor = term.front().plan.factor;
    const auto multiply = [&](double multiple, double keep, MutableMatrixView to) {
        backend.dense().multiply(multiple, transposed(backend.resident(values, DType::float64).view()),
                                 backend.resident(weights, DType::float64), keep, to);
    };
    const bool by_blas = weights.cols() >= 8;
    if (by_blas && out.dtype() == DType::float64 && out.col_stride() == 1) {
        multiply(factor, 1, out);
        return;
    }
    Matrix sums = backend.scratch_matrix(DType::float64, out.rows(), out.cols());
    backend.fill(sums.mutable_view(), 0);
    by_blas ? multiply(1, 0, sums.mutable_view())
            : backend.blocks().add_weighted_rows(values, weights, sums.mutable_view());
    backend.add_scaled(sums, factor, out);
}

Matrix cofactors_of(const Backend& backend, TermPairs term, std::size_t left_out) {
    return product_of(backend, term, left_out);
}

}  // namespace mercer
