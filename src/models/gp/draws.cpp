#include "models/gp/draws.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/retry.hpp"
#include "models/gp/gp_fit.hpp"
#include "models/host_rows.hpp"
#include "models/results.hpp"
#include "solvers/linear/cholesky.hpp"
#include "solvers/linear/normal_draws.hpp"

namespace mercer {

bool prefers_covariance(const Backend& backend, const Kernel& kernel, Index known, MatrixView rows, Index count) {
    constexpr Index few_rows = 2048;
    constexpr double usual_products = 100;
    const auto n = static_cast<double>(known);
    const auto m = static_cast<double>(rows.rows());
    if (rows.rows() == 0) return true;
    if (m * std::max(n, m) * 8 * sizeof(double) > static_cast<double>(backend.memory_budget())) return false;
    const double by_products = usual_products * (n + m) * (n + m) * 2 * operations_per_pair(kernel, rows.cols(), count);
    return rows.rows() <= few_rows || 3 * m * (m * m / 3 + n * (n + m)) < by_products;
}

Matrix draws_from(const Context::Impl& context, const Vectors& vectors, const Matrix& covariance, double prior,
                  const DrawRequest& request) {
    RandomBits bits(request.seed);
    Matrix draws = random_normals(vectors, covariance.rows(), request.count, bits);
    if (draws.view().empty()) return draws;
    const double size = vectors.sums(diagonal_of(covariance.view())).front() / static_cast<double>(covariance.rows());
    const ProgressCallback poll = [&](double) { context.poll(); };
    const double least = std::max({1e-12 * size, 1e-16 * prior, 1e-300});
    for (int exponent = 0; exponent <= 12; ++exponent) {
        Matrix jittered = vectors.copy_of(covariance);
        const double jitter = least * std::pow(10.0, exponent);
        vectors.combine(jitter, vectors.filled(1, 1, 1), 1, diagonal_of(jittered.mutable_view()));
        if (const auto factor = Cholesky::of(vectors, vectors.copy_of(jittered), poll)) {
            // L g = A L⁻ᵀ g.
            factor->solve_half(true, draws.mutable_view(), poll);
            return vectors.product(jittered, draws);
        }
    }
    throw InvalidArgument("the covariance is not positive semidefinite, so nothing can be drawn from it");
}

// The preconditioner needs noise, so every point gets some, which the draws then leave out.
void draw_by_products(const Context::Impl& context, const std::shared_ptr<const Backend>& backend,
                      const NoisyPrior& prior, const DrawRequest& request,
                      const std::function<void(Range, MatrixView)>& use) {
    const Vectors vectors(*backend);
    const double least_noise =
        std::max({prior.typical_variance / 4, 2e-8 * mean_variance(vectors, prior.kernel, prior.points), 1e-300});
    std::vector<double> raised;
    std::vector<double> excess;
    for (const double noise : prior.noise) {
        raised.push_back(std::max(noise, least_noise));
        excess.push_back(raised.back() - noise);
    }
    const KernelSystem system(backend, std::make_shared<const Communicator>(), prior.kernel, prior.points, raised);
    const Matrix left_out = vectors.column_of(excess);
    std::optional<NormalDraws> draws;
    try {
        draws.emplace(system, left_out, std::sqrt(request.tol),
                      [&](double fraction) { context.report("factorising", fraction); });
    } catch (const IllConditioned&) {
        throw IllConditioned(
            "the process is too nearly certain to be drawn without its covariance matrix; draw at fewer rows, or with "
            "noise");
    }
    RandomBits bits(request.seed);
    const Index step = std::min<Index>(rows_at_once(*backend, 8 * system.size() * Index{sizeof(double)}), 256);
    in_pieces(
        request.count, step, [&](double fraction) { context.report("drawing", fraction); },
        [&](Range columns, const ProgressCallback& progress) {
            use(columns, draws->next(columns.count, bits, progress));
        });
}

Matrix correlated_normals(const Context& context, MatrixView covariance, Index count, std::uint64_t seed) {
    return with_retries(context, [&](const Context& attempt) {
        const auto backend = backend_for_system(attempt.impl(), covariance.rows(), covariance.space(), {});
        const Vectors vectors(*backend);
        return as_result(*backend,
                         draws_from(attempt.impl(), vectors, vectors.copy_of(covariance), 0, {count, seed, 0}),
                         DType::float64, {});
    });
}

Matrix sample_prior(const Context& context, const Covariance& covariance, MatrixView x, const DrawRequest& request) {
    return with_retries(context, [&](const Context& attempt) {
        const auto backend = backend_for_system(attempt.impl(), x.rows(), x.space(), {});
        const Vectors vectors(*backend);
        const Matrix points = vectors.copy_of(x);
        checked_spread(*backend, points, nullptr, {"X"});
        const std::vector<double> noise(x.rows(), covariance.noise);
        Matrix draws = vectors.empty(x.rows(), request.count);
        if (prefers_covariance(*backend, covariance.kernel, 0, points, request.count)) {
            Matrix matrix = vectors.empty(x.rows(), x.rows());
            PairOperator(covariance.kernel, points, {"X"}, DType::float64)
                .matrix(*backend, {points, {"X"}}, matrix.mutable_view(), [&](double) { attempt.impl().poll(); });
            vectors.combine(covariance.noise, vectors.filled(1, 1, 1), 1, diagonal_of(matrix.mutable_view()));
            draws = draws_from(attempt.impl(), vectors, matrix, 0, request);
        } else {
            // A hundredth of the variance, so that the small differences between neighbours are right too.
            const double typical = mean_variance(vectors, covariance.kernel, points) / 100;
            draw_by_products(attempt.impl(), backend, {covariance.kernel, points, noise, typical}, request,
                             [&](Range columns, MatrixView part) {
                                 vectors.combine(1, part, 0,
                                                 draws.mutable_view().col_range(columns.first, columns.count));
                             });
        }
        return as_result(*backend, draws, DType::float64, x.space());
    });
}

}  // namespace mercer
