#include "mercer/kernel_sum.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/retry.hpp"
#include "models/host_rows.hpp"
#include "models/results.hpp"
#include "models/sharded_sum.hpp"
#include "ops/approximate/approximate_sum.hpp"
#include "ops/device/workers.hpp"
#include "ops/pairs/batch_sums.hpp"
#include "ops/pairs/kernel_product.hpp"
#include "ops/pairs/linear_sums.hpp"

namespace mercer {
namespace {

/// One call on pairs of points: its checked inputs, its devices, and the precision and home of its result.
class PairJob {
public:
    PairJob(const Context& context, const Kernel& kernel, MatrixView targets, MatrixView sources,
            std::optional<MatrixView> given_weights, bool is_sum = true, Index problems = 1)
        : weights(given_weights.value_or(column_of_ones(sources.rows()))),
          dtype(common_dtype(common_dtype(targets.dtype(), sources.dtype()), weights.dtype())),
          context_(context.impl()),
          space_(common_space({targets, sources, weights})),
          rows_(targets.rows()) {
        require(targets.cols() == sources.cols(), "the two sets of points have {} and {} features", targets.cols(),
                sources.cols());
        require(targets.cols() > 0, "the points have no features");
        require(weights.rows() == sources.rows(), "there are {} sources, but {} rows of weights", sources.rows(),
                weights.rows());
        const auto m = static_cast<double>(targets.rows());
        const auto n = static_cast<double>(sources.rows()) / static_cast<double>(problems);
        const double operations = is_sum && linear_multiple(kernel)
                                      ? (m + n) * static_cast<double>(targets.cols() * weights.cols())
                                      : m * n * operations_per_pair(kernel, targets.cols(), weights.cols());
        devices = context_.backends_for(Workload{operations, space_, false, targets.cols()}.in(dtype));
    }

    Matrix allocate_result(Index cols) const { return new_result(*devices.front(), dtype, rows_, cols, space_); }

    ProgressCallback progress() const {
        return [this](double fraction) { context_.report("computing", fraction); };
    }

    Matrix reduce(const KernelProduct& product, Reduction reduction, Index values_per_column = 1) const {
        Matrix result = allocate_result(weights.cols() * values_per_column);
        product.reduce(devices, reduction, weights, result.mutable_view(), progress());
        return result;
    }

    /// Runs `work` on each device's share of the targets and of a new result.
    template <class Work>
    Matrix by_shares(Index cols, const Work& work) const {
        Matrix result = allocate_result(cols);
        const auto share = [&](int worker, const ProgressCallback& worker_progress) {
            const Range rows = share_of(rows_, std::ssize(devices), worker);
            work(*devices[worker], rows, result.mutable_view().row_range(rows.first, rows.count), worker_progress);
        };
        run_workers(devices, share, progress());
        return result;
    }

    MatrixView weights;
    DType dtype;
    Backends devices;

private:
    const Context::Impl& context_;
    MemorySpace space_;
    Index rows_;
};

/// A checked copy, where the points live.
Matrix owned_copy(const Context& context, MatrixView points, std::string_view name) {
    const auto backend = points.space().is_host() ? Context({.device = "cpu"}).impl().backend_for({})
                                                  : context.impl().backend_for({0, points.space()});
    Matrix copy = backend->allocate_result(points.dtype(), points.rows(), points.cols());
    backend->copy(points, copy.mutable_view());
    checked_spread(*backend, copy, nullptr, {name});
    return copy;
}

void check_kernel(Reduction reduction, const Kernel& kernel) {
    if (reduction == Reduction::gradient) {
        require(!kernel.impl().has_family(Family::tophat) && !kernel.impl().has_family(Family::absdiff),
                "{} is not differentiable: the tophat and absdiff kernels have no gradient", readable_text(kernel));
    } else if (is_logarithmic(reduction)) {
        require(!kernel.impl().has_part(&BasicKernel::can_be_negative),
                "{} can be negative, so its sum has no logarithm", readable_text(kernel));
    }
}

/// Over the sources of every rank. With `tol`, for plain sums alone.
Matrix reduce(const Context& context, Reduction reduction, MatrixView targets, MatrixView local_sources,
              std::optional<MatrixView> local_weights, const Kernel& kernel, double tol = 0) {
    check_kernel(reduction, kernel);
    return with_retries(context, [&](const Context& attempt) {
        // The errors of the ranks' turns add up.
        tol /= attempt.impl().communicator->size();
        const auto local_sum = [&](const Context& local_context, MatrixView sources,
                                   std::optional<MatrixView> weights) {
            const PairJob job(local_context, kernel, targets, sources, weights, reduction == Reduction::sum);
            if (tol == 0) {
                return job.reduce({kernel, targets, sources, false}, reduction,
                                  reduction == Reduction::gradient ? targets.cols() : 1);
            }
            return job.by_shares(job.weights.cols(), [&](const Backend& backend, Range rows, MutableMatrixView out,
                                                         const auto& progress) {
                approximate_sum(backend, kernel, {targets.row_range(rows.first, rows.count), {"targets", rows.first}},
                                sources, job.weights, out, tol, progress);
            });
        };
        const MemorySpace space = common_space({targets, local_sources, local_weights.value_or(targets)});
        return sum_over_ranks(attempt, reduction, local_sources, local_weights, space, local_sum);
    });
}

Matrix reduce(const Context& context, Reduction reduction, const Batch& batch, std::optional<MatrixView> weights,
              const Kernel& kernel) {
    context.impl().communicator->require_alone("a batch of sums");
    check_kernel(reduction, kernel);
    const Index problems = std::max<Index>(batch.problems, 1);
    for (const Index rows : {batch.targets.rows(), batch.sources.rows()}) {
        require(batch.problems > 0 ? rows % problems == 0 : batch.problems == 0 && rows == 0,
                "{} rows do not divide into {} problems", rows, batch.problems);
    }
    return with_retries(context, [&](const Context& attempt) {
        const PairJob job(attempt, kernel, batch.targets, batch.sources, weights, false, problems);
        Matrix result =
            job.allocate_result(job.weights.cols() * (reduction == Reduction::gradient ? batch.targets.cols() : 1));
        batch_sums(job.devices, kernel, reduction,
                   {problems, batch.targets, batch.sources, job.weights, result.mutable_view()}, job.progress());
        return result;
    });
}

}  // namespace

Matrix kernel_sum(const Context& context, MatrixView targets, MatrixView sources, std::optional<MatrixView> weights,
                  const KernelSumOptions& options) {
    require(options.tol >= 0 && std::isfinite(options.tol), "tol must be finite and not negative, not {}", options.tol);
    return reduce(context, Reduction::sum, targets, sources, weights, options.kernel, options.tol);
}

std::vector<std::string> kernel_sum_devices(const Context& context, MatrixView targets, MatrixView sources,
                                            std::optional<MatrixView> weights, const Kernel& kernel) {
    const PairJob job(context, kernel, targets, sources, weights);
    std::vector<std::string> names(job.devices.size());
    std::ranges::transform(job.devices, names.begin(), &Backend::name);
    return names;
}

Matrix kernel_sum_gradient(const Context& context, MatrixView targets, MatrixView sources,
                           std::optional<MatrixView> weights, const Kernel& kernel) {
    return reduce(context, Reduction::gradient, targets, sources, weights, kernel);
}

Matrix kernel_logsumexp(const Context& context, MatrixView targets, MatrixView sources,
                        std::optional<MatrixView> weights, const Kernel& kernel) {
    return reduce(context, Reduction::log_sum, targets, sources, weights, kernel);
}

Matrix kernel_logsumexp(const Context& context, MatrixView targets, MatrixView sources, LogWeights log_weights,
                        const Kernel& kernel) {
    return reduce(context, Reduction::log_sum_exp, targets, sources, log_weights.values, kernel);
}

Matrix kernel_sum(const Context& context, const Batch& batch, std::optional<MatrixView> weights, const Kernel& kernel) {
    return reduce(context, Reduction::sum, batch, weights, kernel);
}

Matrix kernel_sum_gradient(const Context& context, const Batch& batch, std::optional<MatrixView> weights,
                           const Kernel& kernel) {
    return reduce(context, Reduction::gradient, batch, weights, kernel);
}

Matrix kernel_logsumexp(const Context& context, const Batch& batch, std::optional<MatrixView> weights,
                        const Kernel& kernel) {
    return reduce(context, Reduction::log_sum, batch, weights, kernel);
}

Matrix kernel_logsumexp(const Context& context, const Batch& batch, LogWeights log_weights, const Kernel& kernel) {
    return reduce(context, Reduction::log_sum_exp, batch, log_weights.values, kernel);
}

Matrix kernel_matrix(const Context& context, MatrixView a, MatrixView b, const Kernel& kernel) {
    return with_retries(context, [&](const Context& attempt) {
        const PairJob job(attempt, kernel, a, b, std::nullopt, false);
        return job.by_shares(
            b.rows(), [&](const Backend& backend, Range rows, MutableMatrixView out, const auto& progress) {
                PairOperator(kernel, b, {same_points(a, b) ? "a" : "b"}, job.dtype)
                    .matrix(backend, {a.row_range(rows.first, rows.count), {"a", rows.first}}, out, progress);
            });
    });
}

Matrix kernel_matrix(const Context& context, MatrixView a, const Kernel& kernel) {
    return kernel_matrix(context, a, a, kernel);
}

class KernelOperator::Impl {
public:
    Impl(const Context& context, MatrixView given_targets, MatrixView given_sources, const Kernel& given_kernel)
        : kernel(given_kernel),
          sources(owned_copy(context, given_sources, "sources")),
          targets(same_points(given_targets, given_sources) ? sources : owned_copy(context, given_targets, "targets")),
          product(kernel, targets, sources, true),
          transposed(kernel, sources, targets, true) {}

    Kernel kernel;
    Matrix sources;
    Matrix targets;
    KernelProduct product;
    KernelProduct transposed;
};

KernelOperator::KernelOperator(const Context& context, MatrixView targets, MatrixView sources, const Kernel& kernel) {
    context.impl().communicator->require_alone("a KernelOperator");
    const PairJob checked(context, kernel, targets, sources, std::nullopt);
    impl_ = std::make_shared<const Impl>(context, targets, sources, kernel);
}

KernelOperator::KernelOperator(const Context& context, MatrixView points, const Kernel& kernel)
    : KernelOperator(context, points, points, kernel) {}

Index KernelOperator::rows() const { return impl_->targets.rows(); }

Index KernelOperator::cols() const { return impl_->sources.rows(); }

Matrix KernelOperator::apply(const Context& context, MatrixView weights) const {
    return with_retries(context, [&](const Context& attempt) {
        return PairJob(attempt, impl_->kernel, impl_->targets, impl_->sources, weights)
            .reduce(impl_->product, Reduction::sum);
    });
}

Matrix KernelOperator::apply_transposed(const Context& context, MatrixView weights) const {
    return with_retries(context, [&](const Context& attempt) {
        if (same_points(impl_->targets, impl_->sources)) return apply(attempt, weights);
        require(weights.rows() == rows(), "there are {} targets, but {} rows of weights", rows(), weights.rows());
        return PairJob(attempt, impl_->kernel, impl_->sources, impl_->targets, weights)
            .reduce(impl_->transposed, Reduction::sum);
    });
}

}  // namespace mercer
