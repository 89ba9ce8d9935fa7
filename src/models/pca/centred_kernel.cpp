#include "models/pca/centred_kernel.hpp"

#include <cmath>
#include <numeric>

#include "core/checks.hpp"
#include "models/host_rows.hpp"
#include "ops/pairs/linear_sums.hpp"
#include "solvers/linear/slices.hpp"

namespace mercer {

CentredKernel::CentredKernel(const Backend& backend, const std::optional<Kernel>& kernel, MatrixView x,
                             const Options& options)
    : vectors_(backend), x_(x) {
    if (x.rows() * x.cols() * size_of(x.dtype()) <= backend.memory_budget() / 4) {
        kept_x_ = backend.resident(x, x.dtype());
        x_ = kept_x_;
    }
    if (kernel) pairs_.emplace(*kernel, x_, Origin{"X"}, options.dtype);
    if (!kernel || options.columns == 0) return;
    // A linear kernel's products visit no pairs.
    const bool keeps = options.keeps_values && !linear_multiple(*kernel);
    if (keeps) {
        require_room(backend, SymmetricBlocks::kept_bytes(x.rows(), options.dtype),
                     "the dense solver, unlike the default one,");
    }
    if (keeps || SymmetricBlocks::suits(backend, *kernel, x_, options.dtype, options.columns))
        blocks_.emplace(backend, *kernel, x_, options.dtype, keeps);
}

void CentredKernel::apply(MatrixView in, MutableMatrixView out, const ProgressCallback& progress) {
    // The first product takes one more column, for the means.
    const Index count = in.cols();
    Matrix weights = vectors_.filled(in.rows(), count + (means_.empty() ? 1 : 0), 1 / static_cast<double>(in.rows()));
    vectors_.backend().copy(in, weights.mutable_view().col_range(0, count));
    centre_columns(weights.mutable_view().col_range(0, count));
    Matrix sums = vectors_.empty(weights.rows(), weights.cols());
    multiply(weights, sums.mutable_view(), progress);
    if (means_.empty()) means_ = vectors_.values_of(sums.view().col_range(count, 1));
    vectors_.backend().copy(sums.view().col_range(0, count), out);
    centre_columns(out);
}

Matrix CentredKernel::stored(const ProgressCallback& progress) {
    Matrix matrix = vectors_.empty(x_.rows(), x_.rows());
    if (pairs_) {
        pairs_->matrix(vectors_.backend(), {x_, {"X"}}, matrix.mutable_view(), progress);
    } else {
        vectors_.backend().copy(x_, matrix.mutable_view());
    }
    require(std::isfinite(vectors_.dot(matrix, matrix)), "the kernel's values overflow; scale the data down");
    means_ = vectors_.sums(matrix);
    for (double& mean : means_) mean /= static_cast<double>(x_.rows());
    centre_columns(matrix.mutable_view());
    centre_columns(transposed(matrix.mutable_view()));
    return matrix;
}

// Independent errors in a matrix have about the norm of one of its rows, of which centring hides the mean.
double CentredKernel::rounding(DType dtype, double largest) const {
    constexpr double roundings = 8;
    const double mean_row = std::sqrt(std::inner_product(means_.begin(), means_.end(), means_.begin(), 0.0));
    return roundings * epsilon_of(dtype) * (mean_row + std::abs(largest));
}

void CentredKernel::multiply(MatrixView in, MutableMatrixView out, const ProgressCallback& progress) {
    const Backend& backend = vectors_.backend();
    if (blocks_) return blocks_->apply(backend, in, out, progress);
    if (pairs_) return pairs_->reduce(backend, Reduction::sum, {x_, {"X"}, /*recurring=*/true}, in, out, progress);
    in_slices(backend, {0, x_.rows()}, operations_per_row(x_.cols(), in.cols()), progress, [&](Range rows) {
        write_products(backend, x_.row_range(rows.first, rows.count), {"X", rows.first}, in,
                       out.row_range(rows.first, rows.count));
    });
}

void CentredKernel::centre_columns(MutableMatrixView matrix) const {
    Matrix sums = vectors_.empty(1, matrix.cols());
    vectors_.dense().column_dots(matrix, {}, sums.mutable_view());
    vectors_.combine(-1 / static_cast<double>(matrix.rows()), sums, 1, matrix);
}

}  // namespace mercer
