#include <algorithm>
#include <cmath>
#include <mutex>
#include <tuple>

#include "core/checks.hpp"
#include "core/retry.hpp"
#include "models/gp/draws.hpp"
#include "models/gp/gp_fit.hpp"
#include "models/gp/kept_inverse.hpp"
#include "models/gp/variances/neighbours_first.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "models/regression/expansion.hpp"
#include "models/results.hpp"
#include "ops/approximate/sorted_points.hpp"
#include "solvers/linear/slices.hpp"

namespace mercer {
namespace {

/// What a cached inverse was prepared for.
std::tuple<std::string, int, Index> resources_of(const Context::Impl& context, const Backend& backend) {
    return {backend.name(), backend.threads(), context.options.max_memory};
}

}  // namespace

class GaussianProcessModel::Impl {
public:
    explicit Impl(GaussianProcessParts given) : parts(std::move(given)), mean(parts.expansion) {
        const Index rows = parts.expansion.weights.rows();
        const Index targets = parts.expansion.weights.cols();
        require(parts.targets.rows() == rows && parts.targets.cols() == targets && parts.targets.space().is_host() &&
                    std::ssize(parts.offsets) == targets && std::ssize(parts.scales) == targets,
                "a process needs {} rows of {} targets on the host, and an offset and a scale for each", rows, targets);
        require_finite_rows(parts.targets, "the model's targets");
        require_finite_rows(MatrixView(parts.offsets.data(), targets, 1), "the model's offsets");
        require_one_or_each(parts.scales, "the model's scales", targets, "targets");
        require_one_or_each(parts.alpha, "alpha", rows, "rows");
        require_one_or_each({&parts.noise, 1}, "the noise", 1, "");
        require_tolerance(parts.tol);
    }

    std::shared_ptr<const Backend> backend_to_condition(const Context::Impl& context, MatrixView x) const {
        require_trained_features(x.cols(), parts.expansion.points.cols());
        return backend_for_system(context, parts.targets.rows(), x.space(), {parts.solver, x.rows()});
    }

    /// Of the scaled targets, in float64 on the device: a square if `full`, and otherwise its diagonal.
    /// `tol` is the fraction by which a variance, as it is returned, may be too large.
    Matrix covariance(const Context::Impl& context, const std::shared_ptr<const Backend>& backend, MatrixView given,
                      bool full, bool include_noise, std::optional<double> tol = {}) const {
        // The model's own tolerance refers to the variance without the noise.
        const double noise = include_noise ? parts.noise : 0;
        const double noise_in_prior = tol ? noise : 0;
        const Vectors vectors(*backend);
        const Index m = given.rows();
        const Index n = parts.targets.rows();
        constexpr Index bytes_per_value = 8 * sizeof(double);  // CG keeps several vectors for each.
        if (full) require_room(*backend, m * std::max(n, m) * bytes_per_value, "this covariance");
        const Matrix x = vectors.copy_of(given);
        checked_spread(*backend, x, nullptr, {"X"});
        Matrix result = vectors.empty(m, full ? m : 1);
        if (m == 0) return result;

        const Matrix one = vectors.filled(1, 1, 1);
        const Index step = full ? m : std::min<Index>(rows_at_once(*backend, n * bytes_per_value), 1024);
        with_cached_inverse(context, backend, m, [&](const KernelSystem& system, const KernelInverse& inverse) {
            for (Index first = 0; first < m; first += step) {
                const Range rows = piece_at(first, step, m);
                const MatrixView batch = x.view().row_range(first, rows.count);
                const MutableMatrixView prior = result.mutable_view().row_range(first, rows.count);
                const ProgressCallback progress = [&](double fraction) {
                    context.report("deviations", (first + fraction * rows.count) / static_cast<double>(m));
                };
                if (full) {
                    PairOperator(system.kernel(), x, {"X"}, DType::float64)
                        .matrix(*backend, {x, {"X"}}, prior, staying_at(progress, 0));
                } else {
                    backend->copy(kernel_diagonal(vectors, system.kernel(), batch), prior);
                }
                vectors.combine(noise_in_prior, one, 1, full ? diagonal_of(prior) : prior);
                Matrix values = vectors.empty(rows.count, n);
                system.kernel_rows(batch, values.mutable_view(), staying_at(progress, 0));
                inverse.condition(values.mutable_view(), prior, tol.value_or(10 * parts.tol), progress);
            }
        });

        if (full) {
            vectors.combine(0.5, vectors.copy_of(transposed(result.view())), 0.5, result.mutable_view());
        }
        const MutableMatrixView variances = full ? diagonal_of(result.mutable_view()) : result.mutable_view();
        vectors.apply(Rule::larger, variances, vectors.filled(1, 1, noise_in_prior), variances);
        vectors.combine(noise - noise_in_prior, one, 1, variances);
        return result;
    }

    /// That diagonal. With `std_tol`, its roots have that relative error, and otherwise the model's own bound holds.
    Matrix variances(const Context::Impl& context, const std::shared_ptr<const Backend>& backend, MatrixView given,
                     bool include_noise, std::optional<double> std_tol) const {
        const Vectors vectors(*backend);
        const Cache cached = exchange_cache(std::nullopt);
        const bool is_cached = cached.inverse && cached.resources == resources_of(context, *backend);
        if (given.rows() == 0 || (!std_tol && is_cached && cached.inverse->is_direct()))
            return covariance(context, backend, given, false, include_noise);
        const Matrix x = vectors.copy_of(given);
        checked_spread(*backend, x, nullptr, {"X"});
        const std::shared_ptr<const KernelSystem> system = is_cached ? cached.system : system_on(backend);
        const bool by_cholesky = prefers_cholesky(*system, task_for(x.rows()));
        if (system->least_noise() <= 0 || (by_cholesky && !std_tol))
            return covariance(context, backend, x, false, include_noise);

        // The model's own tolerance refers to the variance without the noise.
        const bool counts_noise = include_noise && std_tol;
        const SolvedVariances solves{
            .at =
                [&](MatrixView rows, double tol) {
                    return vectors.values_of(covariance(context, backend, rows, false, counts_noise, tol));
                },
            .cost = [&](Index rows) { return conditioning_cost(*system, task_for(rows)); },
            .noise = counts_noise ? parts.noise : 0};
        const ProgressCallback progress = [&](double fraction) { context.report("deviations", fraction); };
        LocalVariances local(*system);
        const SolvedVariances solved = by_cholesky ? solves : neighbours_first(vectors, local, solves, progress);
        std::vector<double> found =
            std_tol ? checked_variances(*system, local, x, *std_tol, solved, progress) : solved.at(x, 10 * parts.tol);
        for (double& variance : found) variance += include_noise && !counts_noise ? parts.noise : 0;
        return vectors.column_of(found);
    }

    SolveTask task_for(Index rows) const {
        return {.solver = parts.solver, .columns = rows, .fix = more_noise, .variances = true};
    }

    DType result_type(MatrixView x) const { return common_dtype(x.dtype(), parts.expansion.points.dtype()); }

    GaussianProcessParts parts;
    PreparedExpansion mean;

    struct Cache {
        std::tuple<std::string, int, Index> resources;
        std::shared_ptr<const KernelSystem> system;
        std::shared_ptr<const KernelInverse> inverse;
        Index columns = 0;  ///< That it was prepared for.
    };

    std::shared_ptr<const KernelSystem> system_on(const std::shared_ptr<const Backend>& backend) const {
        return Observations{backend, std::make_shared<const Communicator>(), parts.expansion.points, {}, parts.alpha}
            .system({parts.expansion.kernel, parts.noise});
    }

    void with_cached_inverse(const Context::Impl& context, const std::shared_ptr<const Backend>& backend, Index columns,
                             const std::function<void(const KernelSystem&, const KernelInverse&)>& work) const {
        const SolveTask task = task_for(columns);
        const auto resources = resources_of(context, *backend);
        Cache cached = exchange_cache(std::nullopt);
        // A cached Cholesky factor serves any number of rows. A cached preconditioner is replaced if there are enough
        // rows to make a factor, or a stronger preconditioner, faster.
        const Index most_columns = std::max<Index>(8 * cached.columns, 512);
        if (cached.inverse && cached.resources == resources &&
            (cached.inverse->is_direct() || (columns <= most_columns && !prefers_cholesky(*cached.system, task)))) {
            return work(*cached.system, *cached.inverse);
        }
        cached = {resources, nullptr, nullptr, columns};
        exchange_cache(cached);
        cached.system = system_on(backend);
        with_inverse(
            cached.system, task, [&](double fraction) { context.report("factorising", fraction); },
            [&](const auto& inverse) {
                work(*cached.system, *inverse);
                cached.inverse = inverse;
                return true;
            });
        backend->finish();  // Another thread's queue may read it next.
        exchange_cache(cached);
    }

    Cache exchange_cache(std::optional<Cache> replacement) const {
        const std::scoped_lock lock(mutex_);
        return replacement ? std::exchange(cache_, std::move(*replacement)) : cache_;
    }

private:
    mutable std::mutex mutex_;
    mutable Cache cache_;
};

GaussianProcessModel::GaussianProcessModel(GaussianProcessParts parts)
    : impl_(std::make_shared<const Impl>(std::move(parts))) {}

const GaussianProcessParts& GaussianProcessModel::parts() const { return impl_->parts; }

void with_kept_inverse(const Context::Impl& context, const std::shared_ptr<const Backend>& backend,
                       const GaussianProcessModel& model, Index columns,
                       const std::function<void(const KernelSystem&, const KernelInverse&)>& work) {
    model.impl().with_cached_inverse(context, backend, columns, work);
}

std::shared_ptr<const KernelInverse> kept_inverse(const Context::Impl& context, const Backend& backend,
                                                  const GaussianProcessModel& model) {
    const auto cached = model.impl().exchange_cache(std::nullopt);
    return cached.resources == resources_of(context, backend) ? cached.inverse : nullptr;
}

void keep_inverse(const Context::Impl& context, const Backend& backend, const GaussianProcessModel& model,
                  std::shared_ptr<const KernelSystem> system, std::shared_ptr<const KernelInverse> inverse) {
    backend.finish();  // Another thread's queue may read it next.
    model.impl().exchange_cache({{resources_of(context, backend), std::move(system), std::move(inverse)}});
}

namespace {

Matrix means_of(const Context& context, const GaussianProcessModel& model, const Vectors& vectors, MatrixView x) {
    Matrix means = model.impl().mean.values(context.impl(), vectors.backend(), x);
    const Matrix offsets = vectors.column_of(model.parts().offsets);
    vectors.combine_columns(std::vector(means.cols(), 1.0),
                            repeated(transposed(offsets.view()), means.rows(), means.cols()), model.parts().scales,
                            means.mutable_view());
    return means;
}

/// Centred draws of the scaled targets, by Matheron's rule: for a draw u at the training rows and w at x from the
/// prior, w - K(x, X) A⁻¹ u is one from the posterior.
Matrix pathwise_draws(const Context::Impl& context, const std::shared_ptr<const Backend>& backend,
                      const GaussianProcessModel& model, MatrixView x, const DrawRequest& request, bool include_noise) {
    constexpr Index sampled_rows = 15;
    const Vectors vectors(*backend);
    const GaussianProcessParts& parts = model.parts();
    const Index n = parts.targets.rows();
    std::vector<double> sampled = vectors.values_of(model.impl().variances(
        context, backend, sample_rows(*backend, x, sampled_rows, backend->space()), include_noise, 0.25));
    std::ranges::sort(sampled);

    Matrix points = vectors.empty(n + x.rows(), x.cols());
    backend->copy(parts.expansion.points, points.mutable_view().row_range(0, n));
    backend->copy(x, points.mutable_view().row_range(n, x.rows()));
    std::vector<double> noise = parts.alpha;
    noise.resize(n, parts.alpha.front());
    for (double& variance : noise) variance += parts.noise;
    noise.resize(points.rows(), include_noise ? parts.noise : 0);

    Matrix draws = vectors.empty(x.rows(), request.count);
    const ProgressCallback poll = [&](double) { context.poll(); };
    const auto condition = [&](Range columns, MatrixView prior) {
        Matrix weights = vectors.empty(n, columns.count);
        model.impl().with_cached_inverse(
            context, backend, columns.count, [&](const KernelSystem&, const KernelInverse& inverse) {
                const SolveReport report =
                    inverse.solve(vectors.copy_of(prior.row_range(0, n)), weights.mutable_view(), parts.tol, {}, poll);
                if (!inverse.is_direct() && report.residual > parts.tol) {
                    throw IllConditioned(
                        fmt::format("conjugate gradients got no further than a residual of {:.2g}", report.residual));
                }
            });
        Matrix explained = vectors.empty(x.rows(), columns.count);
        PairOperator(parts.expansion.kernel, points.view().row_range(0, n), {"X"}, DType::float64)
            .reduce(*backend, Reduction::sum, {x, {"X"}}, weights, explained.mutable_view(), poll);
        vectors.combine(1, prior.row_range(n, x.rows()), -1, explained.mutable_view());
        vectors.combine(1, explained, 0, draws.mutable_view().col_range(columns.first, columns.count));
    };
    draw_by_products(context, backend, {parts.expansion.kernel, points, noise, sampled[sampled.size() / 2]}, request,
                     condition);
    return draws;
}

}  // namespace

Matrix predict(const Context& context, const GaussianProcessModel& model, MatrixView x) {
    return with_retries(context, [&](const Context& attempt) {
        const auto backend = model.impl().mean.backend_for(attempt.impl(), x);
        return as_result(*backend, means_of(attempt, model, Vectors(*backend), x), model.impl().result_type(x),
                         x.space());
    });
}

Matrix predict_deviation(const Context& context, const GaussianProcessModel& model, MatrixView x, bool include_noise,
                         std::optional<double> tol) {
    require(!tol || (*tol > 0 && *tol < 1), "the tolerance of the deviations must lie between 0 and 1, not {}",
            tol.value_or(0));
    return with_retries(context, [&](const Context& attempt) {
        const auto backend = model.impl().backend_to_condition(attempt.impl(), x);
        const Vectors vectors(*backend);
        Matrix deviations = model.impl().variances(attempt.impl(), backend, x, include_noise, tol);
        vectors.apply(Rule::root, deviations, deviations, deviations.mutable_view());
        const Matrix scales = vectors.column_of(model.parts().scales);
        return as_result(*backend, vectors.product(deviations, transposed(scales.view())), model.impl().result_type(x),
                         x.space());
    });
}

Matrix predict_covariance(const Context& context, const GaussianProcessModel& model, MatrixView x, bool include_noise) {
    return with_retries(context, [&](const Context& attempt) {
        const auto backend = model.impl().backend_to_condition(attempt.impl(), x);
        const Vectors vectors(*backend);
        const Matrix shared = model.impl().covariance(attempt.impl(), backend, x, true, include_noise);
        const std::vector<double>& scales = model.parts().scales;
        const Index targets = std::ssize(scales);
        Matrix all = vectors.empty(x.rows(), x.rows() * targets);
        for (Index t = 0; t < targets && x.rows() > 0; ++t) {
            vectors.combine(scales[t] * scales[t], shared, 0,
                            {all.mutable_view().col_range(t, 1).data(), DType::float64, x.rows(), x.rows(), all.cols(),
                             targets, all.space()});
        }
        return as_result(*backend, all, model.impl().result_type(x), x.space());
    });
}

Matrix sample(const Context& context, const GaussianProcessModel& model, MatrixView x, Index count, std::uint64_t seed,
              bool include_noise) {
    require(count >= 0, "the number of draws must not be negative, not {}", count);
    return with_retries(context, [&](const Context& attempt) {
        const auto backend = model.impl().backend_to_condition(attempt.impl(), x);
        const Vectors vectors(*backend);
        const Matrix means = means_of(attempt, model, vectors, x);
        const GaussianProcessParts& parts = model.parts();
        const DrawRequest request{count * means.cols(), seed, parts.tol};
        const Matrix rows = vectors.copy_of(x);
        Matrix draws = prefers_covariance(*backend, parts.expansion.kernel, parts.targets.rows(), rows, request.count)
                           ? draws_from(attempt.impl(), vectors,
                                        model.impl().covariance(attempt.impl(), backend, x, true, include_noise),
                                        mean_variance(vectors, parts.expansion.kernel, rows), request)
                           : pathwise_draws(attempt.impl(), backend, model, rows, request, include_noise);
        for (Index t = 0; t < means.cols(); ++t) {
            vectors.combine(1, means.view().col_range(t, 1), parts.scales[t],
                            draws.mutable_view().col_range(t * count, count));
        }
        return as_result(*backend, draws, model.impl().result_type(x), x.space());
    });
}

}  // namespace mercer
