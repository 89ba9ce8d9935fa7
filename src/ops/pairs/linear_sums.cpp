#include "ops/pairs/linear_sums.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "ops/device/dense_ops.hpp"

namespace mercer {
namespace {

/// Rows are turned into float64 a few at a time, which stay in a CPU's cache or fill a GPU.
Index rows_per_pass(const Backend& backend, Index values_per_row) {
    const Index bytes = backend.space().is_host() ? Index{backend.threads()} << 20 : Index{256} << 20;
    return std::max<Index>(std::min(bytes, backend.memory_budget() / 4) / (values_per_row * size_of(DType::float64)),
                           1);
}

}  // namespace

std::optional<double> linear_multiple(const Kernel& kernel) {
    double multiple = 0;
    for (const KernelTerm& term : kernel.impl().terms) {
        if (term.parts.size() > 1 || term.family() != Family::linear) return std::nullopt;
        multiple += term.factor;
    }
    return multiple;
}

Matrix weight_vectors(const Backend& backend, double multiple, MatrixView points, MatrixView weights,
                      const std::optional<Origin>& origin) {
    Matrix vectors = backend.scratch_matrix(DType::float64, points.cols(), weights.cols());
    backend.fill(vectors.mutable_view(), 0);
    const Index step = rows_per_pass(backend, points.cols() + weights.cols());
    for (Index first = 0; first < points.rows(); first += step) {
        const Index count = piece_at(first, step, points.rows()).count;
        const Matrix x = backend.resident(points.row_range(first, count), DType::float64);
        const Matrix w = backend.resident(weights.row_range(first, count), DType::float64);
        if (origin) {
            checked_spread(backend, x, nullptr, origin->from_row(first));
            checked_spread(backend, w, nullptr, {"weights", origin->row(first)});
        }
        backend.dense().multiply(multiple, transposed(x.view()), w, 1, vectors.mutable_view());
    }
    return vectors;
}

Matrix weight_vectors(double multiple, const SparseView& x, std::span<const Index> rows, MatrixView weights) {
    Matrix vectors(DType::float64, x.cols, weights.cols());
    const MutableMatrixView out = vectors.mutable_view();
    std::fill_n(static_cast<double*>(out.data()), out.rows() * out.cols(), 0.0);
    for (Index i = 0; i < std::ssize(rows); ++i) {
        for (Index r = 0; r < weights.cols(); ++r) {
            const double weight = multiple * weights(i, r);
            for (Index e = x.row_starts[rows[i]]; e < x.row_starts[rows[i] + 1]; ++e)
                out.at<double>(x.columns[e], r) += weight * x.values(e, 0);
        }
    }
    return vectors;
}

void write_products(const Backend& backend, MatrixView points, const Origin& origin, MatrixView vectors,
                    MutableMatrixView out) {
    const Index step = rows_per_pass(backend, points.cols() + vectors.cols());
    for (Index first = 0; first < points.rows(); first += step) {
        const Index count = piece_at(first, step, points.rows()).count;
        const Matrix x = backend.resident(points.row_range(first, count), DType::float64);
        checked_spread(backend, x, nullptr, origin.from_row(first));
        Matrix products = backend.scratch_matrix(DType::float64, count, vectors.cols());
        backend.dense().multiply(1, x, vectors, 0, products.mutable_view());
        backend.copy(products, out.row_range(first, count));
    }
    backend.finish();
}

Matrix products_of(const SparseView& x, const Origin& origin, MatrixView vectors) {
    Matrix products(DType::float64, x.rows(), vectors.cols());
    for (Index i = 0; i < x.rows(); ++i) {
        const std::span sums(&products.mutable_view().at<double>(i, 0), vectors.cols());
        std::ranges::fill(sums, 0);
        for (Index e = x.row_starts[i]; e < x.row_starts[i + 1]; ++e) {
            const double value = x.values(e, 0);
            require(std::isfinite(value), "{} contains NaN or infinity, in the row with index {}", origin.name,
                    origin.row(i));
            if (x.columns[e] >= vectors.rows()) continue;
            for (Index r = 0; r < vectors.cols(); ++r) sums[r] += value * vectors.at<double>(x.columns[e], r);
        }
    }
    return products;
}

void add_products(const Backend& backend, MatrixView points, MatrixView vectors, MutableMatrixView out) {
    Matrix products = backend.scratch_matrix(points.dtype(), out.rows(), out.cols());
    backend.dense().multiply(1, points, backend.resident(vectors, points.dtype()), 0, products.mutable_view());
    backend.add_scaled(products, 1, out);
}

}  // namespace mercer
