#include <algorithm>
#include <cmath>
#include <mutex>
#include <tuple>

#include "core/checks.hpp"
#include "core/random.hpp"
#include "core/retry.hpp"
#include "models/gp/checked_variances.hpp"
#include "models/gp/gp_fit.hpp"
#include "models/gp/kept_inverse.hpp"
#include "models/host_rows.hpp"
#include "models/regression/expansion.hpp"
#include "models/results.hpp"
#include "solvers/linear/cholesky.hpp"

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
        const Index features = parts.expansion.points.cols();
        require(x.cols() == features, "X has {} features, but the model has {}", x.cols(), features);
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

    /// That diagonal, such that its roots have a relative error of `tol`.
    Matrix variances_within(const Context::Impl& context, const std::shared_ptr<const Backend>& backend,
                            MatrixView given, bool include_noise, double tol) const {
        const Vectors vectors(*backend);
        if (given.rows() == 0) return vectors.empty(0, 1);
        const Matrix x = vectors.copy_of(given);
        checked_spread(*backend, x, nullptr, {"X"});
        const std::shared_ptr<const KernelSystem> system = system_on(backend);
        const SolvedVariances solved{
            .at =
                [&](MatrixView rows, double variance_tol) {
                    return vectors.values_of(covariance(context, backend, rows, false, include_noise, variance_tol));
                },
            .cost = [&](Index rows) { return conditioning_cost(*system, {parts.solver, rows}); },
            .noise = include_noise ? parts.noise : 0};
        return vectors.column_of(checked_variances(*system, x, tol, solved,
                                                   [&](double fraction) { context.report("deviations", fraction); }));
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
        const SolveTask task{parts.solver, columns, false, more_noise};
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

double mean_prior_variance(const Vectors& vectors, const GaussianProcessModel& model, MatrixView x) {
    if (x.rows() == 0) return 0;
    const Matrix variances = kernel_diagonal(vectors, model.parts().expansion.kernel, vectors.copy_of(x));
    return vectors.sums(variances).front() / static_cast<double>(x.rows());
}

/// L g, for standard normal g. The least jitter that lets the covariance factorise is added to it. A posterior
/// may be far smaller than its rounding errors, which go by the `prior` variance.
Matrix draws_from(const Context& context, const Vectors& vectors, const Matrix& covariance, double prior, Index count,
                  std::uint64_t seed) {
    require(count >= 0, "the number of draws must not be negative, not {}", count);
    const Index m = covariance.rows();
    RandomBits bits(seed);
    std::vector<double> normals(m * count);
    for (double& value : normals) value = standard_normal(bits);
    Matrix draws = vectors.copy_of(MatrixView(normals.data(), m, count));
    if (normals.empty()) return draws;
    const double size = vectors.sums(diagonal_of(covariance.view())).front() / static_cast<double>(m);
    const ProgressCallback poll = [&](double) { context.impl().poll(); };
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
        Matrix deviations = tol ? model.impl().variances_within(attempt.impl(), backend, x, include_noise, *tol)
                                : model.impl().covariance(attempt.impl(), backend, x, false, include_noise);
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
    return with_retries(context, [&](const Context& attempt) {
        const auto backend = model.impl().backend_to_condition(attempt.impl(), x);
        const Vectors vectors(*backend);
        const Matrix means = means_of(attempt, model, vectors, x);
        const Matrix covariance = model.impl().covariance(attempt.impl(), backend, x, true, include_noise);
        Matrix draws = draws_from(attempt, vectors, covariance, mean_prior_variance(vectors, model, x),
                                  count * means.cols(), seed);
        for (Index t = 0; t < means.cols(); ++t) {
            vectors.combine(1, means.view().col_range(t, 1), model.parts().scales[t],
                            draws.mutable_view().col_range(t * count, count));
        }
        return as_result(*backend, draws, model.impl().result_type(x), x.space());
    });
}

Matrix correlated_normals(const Context& context, MatrixView covariance, Index count, std::uint64_t seed) {
    return with_retries(context, [&](const Context& attempt) {
        const auto backend = backend_for_system(attempt.impl(), covariance.rows(), covariance.space(), {});
        const Vectors vectors(*backend);
        return as_result(*backend, draws_from(attempt, vectors, vectors.copy_of(covariance), 0, count, seed),
                         DType::float64, {});
    });
}

}  // namespace mercer
