// The derivatives of a posterior's mean and deviation by the rows that they are asked at.

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/retry.hpp"
#include "models/gp/kept_inverse.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "models/results.hpp"

namespace mercer {
namespace {

/// The variance is k(x, x) - k·v for v = A⁻¹ k, so half its derivative is ∂₁k(x, x) - Σ_i v_i ∂₁k(x, x_i), where ∂₁ is
/// by the first argument. `solved` has a v for each row of `x`.
void half_variance_gradients(const KernelSystem& system, MatrixView x, MatrixView solved, MutableMatrixView out,
                             const ProgressCallback& progress) {
    const Vectors& vectors = system.vectors();
    const Backend& backend = vectors.backend();
    const PairOperator sources(system.kernel(), system.points(), {"the model"}, DType::float64);
    const bool is_stationary = !system.kernel().impl().has_part(&BasicKernel::is_dot_product);
    const Matrix one = vectors.filled(1, 1, 1);
    Matrix prior = vectors.filled(1, x.cols(), 0);
    for (Index j = 0; j < x.rows(); ++j) {
        const MatrixView row = x.row_range(j, 1);
        sources.reduce(backend, Reduction::gradient, {row, {"X"}}, vectors.copy_of(solved.col_range(j, 1)),
                       out.row_range(j, 1), progress);
        if (!is_stationary) {
            PairOperator(system.kernel(), row, {"X"}, DType::float64)
                .reduce(backend, Reduction::gradient, {row, {"X"}}, one, prior.mutable_view(), progress);
        }
        vectors.combine(1, prior, -1, out.row_range(j, 1));
    }
}

/// Of the deviation of the scaled targets, with this much noise.
void deviation_gradients(const KernelSystem& system, const KernelInverse& inverse, MatrixView x, double noise,
                         double tol, MutableMatrixView out, const ProgressCallback& progress) {
    const Vectors& vectors = system.vectors();
    Matrix rows = vectors.empty(x.rows(), system.size());
    system.kernel_rows(x, rows.mutable_view(), progress);
    const Matrix k = vectors.copy_of(transposed(rows.view()));
    Matrix solved = vectors.empty(k.rows(), k.cols());
    // The derivative is of first order in the error of v, and the variance that it is divided by may be small.
    const double aim = std::max(tol * tol, 1e-10);
    const SolveReport report = inverse.solve(k, solved.mutable_view(), aim, {}, progress);
    if (!inverse.is_direct() && report.residual > tol) {
        throw IllConditioned(
            fmt::format("conjugate gradients got no further than a residual of {:.2g}; raise alpha", report.residual));
    }
    half_variance_gradients(system, x, solved, out, progress);

    std::vector<double> factors = vectors.values_of(kernel_diagonal(vectors, system.kernel(), x));
    std::ranges::transform(factors, vectors.dots(k, solved), factors.begin(), [&](double prior, double explained) {
        // A smaller difference is only rounding.
        const double variance = (prior - explained > 1e-14 * prior ? prior - explained : 0) + noise;
        return variance > 0 ? 1 / std::sqrt(variance) : 0;
    });
    vectors.apply(Rule::product, out, vectors.column_of(factors), out);
}

}  // namespace

Matrix predict_gradient(const Context& context, const GaussianProcessModel& model, MatrixView x) {
    const GaussianProcessParts& parts = model.parts();
    const KernelExpansion& mean = parts.expansion;
    require_trained_features(x.cols(), parts.expansion.points.cols());
    return with_retries(context, [&](const Context& attempt) {
        const Index d = x.cols();
        const Index columns = mean.weights.cols() * d;
        const double pairs = static_cast<double>(x.rows()) * static_cast<double>(mean.points.rows());
        const auto backend =
            attempt.impl().backend_for({pairs * operations_per_pair(mean.kernel, d, columns), x.space(), false, d});
        const Vectors vectors(*backend);
        Matrix gradients = vectors.empty(x.rows(), columns);
        PairOperator(mean.kernel, mean.points, {"the model"}, DType::float64)
            .reduce(*backend, Reduction::gradient, {x, {"X"}}, mean.weights, gradients.mutable_view(),
                    [&](double fraction) { attempt.impl().report("gradients", fraction); });
        for (Index t = 0; t < mean.weights.cols(); ++t) {
            const MutableMatrixView target = gradients.mutable_view().col_range(t * d, d);
            vectors.combine(parts.scales[t], target, 0, target);
        }
        return as_result(*backend, gradients, common_dtype(x.dtype(), mean.points.dtype()), x.space());
    });
}

Matrix predict_deviation_gradient(const Context& context, const GaussianProcessModel& model, MatrixView x,
                                  bool include_noise) {
    const GaussianProcessParts& parts = model.parts();
    require_trained_features(x.cols(), parts.expansion.points.cols());
    return with_retries(context, [&](const Context& attempt) {
        const Index m = x.rows();
        const Index n = parts.targets.rows();
        const auto backend = backend_for_system(attempt.impl(), n, x.space(), {parts.solver, m});
        const Vectors vectors(*backend);
        const Matrix rows = vectors.copy_of(x);
        checked_spread(*backend, rows, nullptr, {"X"});
        Matrix shared = vectors.empty(m, x.cols());
        constexpr Index bytes_per_value = 8 * sizeof(double);  // CG keeps several vectors for each.
        const Index step = std::min<Index>(rows_at_once(*backend, n * bytes_per_value), 1024);
        const auto differentiate = [&](const KernelSystem& system, const KernelInverse& inverse) {
            for (Index first = 0; first < m; first += step) {
                const Index count = piece_at(first, step, m).count;
                const double done = static_cast<double>(first) / static_cast<double>(m);
                deviation_gradients(system, inverse, rows.view().row_range(first, count),
                                    include_noise ? parts.noise : 0, parts.tol,
                                    shared.mutable_view().row_range(first, count),
                                    [&](double) { attempt.impl().report("gradients", done); });
            }
        };
        if (m > 0) with_kept_inverse(attempt.impl(), backend, model, m, differentiate);

        Matrix all = vectors.empty(m, std::ssize(parts.scales) * x.cols());
        for (Index t = 0; t < std::ssize(parts.scales); ++t)
            vectors.combine(parts.scales[t], shared, 0, all.mutable_view().col_range(t * x.cols(), x.cols()));
        return as_result(*backend, all, common_dtype(x.dtype(), parts.expansion.points.dtype()), x.space());
    });
}

}  // namespace mercer
