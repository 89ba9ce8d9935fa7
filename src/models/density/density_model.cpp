#include "models/density/density_model.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <numeric>

#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/elements.hpp"
#include "core/host_copy.hpp"
#include "core/retry.hpp"
#include "models/density/density_kernel.hpp"
#include "models/density/left_out_sums.hpp"
#include "models/density/sphere.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "models/results.hpp"
#include "ops/approximate/approximate_sum.hpp"
#include "ops/approximate/spatial_ops.hpp"
#include "ops/density/density_ops.hpp"
#include "ops/device/tasks.hpp"
#include "ops/device/workers.hpp"

// The density is a kernel sum over its total weight and the kernel's volume. Plain sums come first, since they are the
// fastest, and the few that are too small to trust are computed again in the logarithm.

namespace mercer {

class KernelDensityModel::Impl {
public:
    explicit Impl(KernelDensityParts given)
        : parts(std::move(given)),
          sphere(parts.metric == DensityMetric::haversine
                     ? std::optional(SphereKernel(parts.kernel, parts.bandwidth[0]))
                     : std::nullopt),
          sources(sphere ? unit_vectors(parts.points) : parts.points),
          kernel(sphere ? sphere->of_chord() : peaked_kernel(parts.kernel, parts.bandwidth)),
          scaled_weights_(parts.weights) {
        const double largest = parts.weights.empty() ? 1 : std::ranges::max(parts.weights);
        for (double& weight : scaled_weights_) weight /= largest;
        mass_ = parts.weights.empty() ? static_cast<double>(parts.points.rows())
                                      : std::accumulate(scaled_weights_.begin(), scaled_weights_.end(), 0.0);
        log_factor_ =
            parts.log_offset - std::log(mass_) - log_volume(parts.kernel, parts.bandwidth, parts.points.cols());
    }

    /// `out` has the precision to work in.
    void log_densities(const Backend& backend, const PairOperator::Targets& targets, MutableMatrixView out,
                       const ProgressCallback& progress) const {
        constexpr double fraction_of_first_pass = 0.9;
        Matrix sums = backend.scratch_matrix(out.dtype(), out.rows(), 1);
        const double error = sum(backend, targets, sums.mutable_view(),
                                 [&](double fraction) { progress(fraction_of_first_pass * fraction); });

        const DeviceArray<double> logs(backend, out.rows());
        const MutableMatrixView results(logs.data(), out.rows(), 1, backend.space());
        const std::vector<Index> doubtful =
            backend.densities().take_logarithms(sums, least_trusted(out.dtype(), error), log_factor_, logs.data());
        if (!doubtful.empty()) {
            Matrix points = backend.scratch_matrix(out.dtype(), std::ssize(doubtful), targets.points.cols());
            Matrix exact = backend.scratch_matrix(DType::float64, points.rows(), 1);
            backend.gather(targets.points, doubtful, points.mutable_view());
            operator_for(backend, out.dtype())
                .reduce(backend, Reduction::log_sum, {points, {"X"}}, weights(), exact.mutable_view(),
                        [&](double fraction) { progress(std::lerp(fraction_of_first_pass, 1.0, fraction)); });
            backend.run(tasks::ScatterAddRows{exact, DeviceArray<Index>(backend, doubtful).data(), results});
        }
        backend.copy(results, out);
        backend.finish();
    }

    /// Corrects the log-densities that the tabulated kernel gave at these unit vectors.
    void correct_antipodes(const Context& context, MatrixView targets, std::span<double> logs) const {
        if (!sphere) return;
        std::vector<double> all_weights = scaled_weights_;
        all_weights.resize(sources.rows(), 1);
        for (double& value : logs) value -= log_factor_;
        sphere->correct_antipodes(context.impl(), targets, sources, all_weights, {}, logs);
        for (double& value : logs) value += log_factor_;
    }

    KernelDensityParts parts;
    std::optional<SphereKernel> sphere;
    Matrix sources;  ///< Of the sums: the training rows, or on the sphere their unit vectors.
    Kernel kernel;

private:
    MatrixView weights() const {
        if (scaled_weights_.empty()) return column_of_ones(parts.points.rows());
        return {scaled_weights_.data(), parts.points.rows(), 1};
    }

    /// `atol` in the units of a sum.
    double sum_atol() const { return parts.atol > 0 ? std::exp(std::log(parts.atol) - log_factor_) : 0; }

    /// Returns a bound on the error of every sum, beyond rounding.
    double sum(const Backend& backend, const PairOperator::Targets& targets, MutableMatrixView sums,
               const ProgressCallback& progress) const {
        // An approximate sum's error is relative to the largest sum, which is at most the total weight. This keeps
        // atol everywhere, and rtol down to a small fraction of the peak, below which few targets lie.
        constexpr double fraction_of_peak = 1e-3;
        const double tol = std::min(sum_atol() / mass_ / 2 + parts.rtol * fraction_of_peak, 0.25);
        if (tol == 0) {
            operator_for(backend, sums.dtype()).reduce(backend, Reduction::sum, targets, weights(), sums, progress);
            return 0;
        }
        const std::set methods = approximate_sum(backend, kernel, targets, sources, weights(), sums, tol, progress);
        if (methods == std::set{SumMethod::exact}) return 0;
        constexpr Index run = 4096;
        return tol / (1 - tol) * std::ranges::max(backend.spatial().extents(sums, run), {}, &Extent::high).high;
    }

    /// The least sum that has lost nothing to underflow, and whose error is within atol + rtol × the true sum.
    double least_trusted(DType dtype, double error) const {
        const double underflow = is_compact(parts.kernel) ? 0
                                                          : static_cast<double>(parts.points.rows()) *
                                                                (dtype == DType::float32 ? 1e-28 : 1e-280);
        if (error <= sum_atol()) return underflow;
        return std::max(underflow, parts.rtol > 0 ? error + (error - sum_atol()) / parts.rtol : infinity);
    }

    /// The training rows as an operator, prepared on first use.
    const PairOperator& operator_for(const Backend& backend, DType dtype) const {
        const std::scoped_lock lock(mutex_);
        return operators_.try_emplace({backend.name(), dtype}, kernel, sources, Origin{"the training data"}, dtype)
            .first->second;
    }

    std::vector<double> scaled_weights_;  ///< The largest is 1.
    double mass_;
    double log_factor_;

    mutable std::mutex mutex_;
    mutable std::map<std::pair<std::string, DType>, PairOperator> operators_;
};

namespace {

KernelDensityParts checked(KernelDensityParts parts) {
    const Index dims = parts.points.cols();
    require_part_on_host(parts.points);
    require(!parts.points.view().empty(), "a density needs at least one point and one feature");
    require_finite_rows(parts.points, "X");
    require(parts.bandwidth.size() == 1 || std::ssize(parts.bandwidth) == dims,
            "there are {} bandwidths, but X has {} features", parts.bandwidth.size(), dims);
    require(parts.bandwidth.size() == 1 || parts.metric == DensityMetric::euclidean,
            "the haversine metric takes one bandwidth, not one for each feature");
    for (const double width : parts.bandwidth) {
        require(width > 0 && std::isfinite(width), "bandwidth must be positive and finite, not {}", width);
    }
    require(parts.weights.empty() || std::ssize(parts.weights) == parts.points.rows(),
            "there are {} points but {} weights", parts.points.rows(), parts.weights.size());
    for (const double weight : parts.weights) {
        require(weight > 0 && std::isfinite(weight), "a point's weight must be positive and finite, not {}", weight);
    }
    require(parts.atol >= 0 && parts.rtol >= 0 && std::isfinite(parts.atol + parts.rtol),
            "atol and rtol must be finite and not negative, not {} and {}", parts.atol, parts.rtol);
    require(std::isfinite(parts.log_offset + parts.outlier_threshold.value_or(0)),
            "the offset and the outlier threshold must be finite");
    return parts;
}

Backends prediction_backends(const Context& context, const KernelDensityModel& model, MatrixView x) {
    const double pairs = static_cast<double>(x.rows()) * static_cast<double>(model.parts().points.rows());
    return context.impl().backends_for(Workload{pairs * operations_per_pair(x.cols()), x.space(), false, x.cols()}.in(
        common_dtype(x.dtype(), model.parts().points.dtype())));
}

Matrix summed_densities(const Context& context, const Backends& devices, const KernelDensityModel& model, MatrixView x,
                        DType dtype) {
    Matrix result = new_result(*devices.front(), dtype, x.rows(), 1, x.space());

    const auto work = [&](int worker, const ProgressCallback& progress) {
        const Backend& backend = *devices[worker];
        const Range worker_rows = share_of(x.rows(), std::ssize(devices), worker);
        const Index step = rows_at_once(backend, (x.cols() + 4) * Index{sizeof(double)});
        for (Index first = worker_rows.first; first < worker_rows.end(); first += step) {
            const Index count = piece_at(first, step, worker_rows.end()).count;
            model.impl().log_densities(
                backend, {x.row_range(first, count), {"X", first}}, result.mutable_view().row_range(first, count),
                [&](double fraction) { progress((first - worker_rows.first + fraction * count) / worker_rows.count); });
        }
    };
    run_workers(devices, work, [&](double fraction) { context.impl().report("predicting", fraction); });
    return result;
}

}  // namespace

KernelDensityModel::KernelDensityModel(KernelDensityParts parts)
    : impl_(std::make_shared<const Impl>(checked(std::move(parts)))) {}

const KernelDensityParts& KernelDensityModel::parts() const { return impl_->parts; }

KernelDensityModel leading_features(const KernelDensityModel& model, Index count) {
    const KernelDensityParts& all = model.parts();
    const double widening = axis_deviation(all.kernel, all.points.cols()) / axis_deviation(all.kernel, count);
    KernelDensityParts parts;
    parts.kernel = all.kernel;
    parts.metric = all.metric;
    parts.points = Matrix::copy_of(all.points.view().col_range(0, count));
    parts.weights = all.weights;
    for (Index k = 0; k < count; ++k) parts.bandwidth.push_back(widening * all.bandwidth[k % all.bandwidth.size()]);
    if (all.metric == DensityMetric::haversine) parts.bandwidth.resize(1);
    return KernelDensityModel(std::move(parts));
}

std::vector<double> left_out_log_sums(const Context& context, const KernelDensityModel& model,
                                      std::span<const double> weights, std::span<const Index> rows) {
    const KernelDensityModel::Impl& density = model.impl();
    const MatrixView sources = density.sources;
    const double pairs = static_cast<double>(rows.size()) * static_cast<double>(sources.rows());
    const auto backend =
        context.impl().backend_for(Workload{pairs * operations_per_pair(sources.cols()), {}}.in(sources.dtype()));
    std::vector<double> logs = left_out_log_sums(*backend, density.kernel, sources, weights, rows, [&](double done) {
        context.impl().report("finding the threshold", done);
    });
    if (density.sphere && !rows.empty()) {
        density.sphere->correct_antipodes(context.impl(), rows_at(sources, rows), sources, weights, rows, logs);
    }
    return logs;
}

std::string prediction_device(const Context& context, const KernelDensityModel& model, MatrixView x) {
    return prediction_backends(context, model, x).front()->name();
}

Matrix predict(const Context& context, const KernelDensityModel& model, MatrixView x) {
    return with_retries(context, [&](const Context& attempt) {
        const Matrix& points = model.parts().points;
        require_trained_features(x.cols(), points.cols());
        const Backends devices = prediction_backends(attempt, model, x);
        const DType dtype = common_dtype(x.dtype(), points.dtype());
        if (!model.impl().sphere || x.empty()) return summed_densities(attempt, devices, model, x, dtype);

        // Float32 unit vectors would be a third of a metre off on the Earth, so the sums are float64.
        const Matrix targets = unit_vectors(checked_host_copy(*devices.front(), x, DType::float64, "X"));
        Matrix logs = summed_densities(attempt, devices, model, targets, DType::float64);
        model.impl().correct_antipodes(attempt, targets, std::span(elements<double>(logs.mutable_view()), logs.rows()));
        return as_result(*devices.front(), logs, dtype, x.space());
    });
}

Matrix sample(const KernelDensityModel& model, Index count, std::uint64_t seed) {
    require(count >= 0, "the number of samples must not be negative, not {}", count);
    const KernelDensityParts& parts = model.parts();
    const Index dims = parts.points.cols();
    std::mt19937_64 random(seed);
    std::uniform_int_distribution<Index> any_row(0, parts.points.rows() - 1);
    std::discrete_distribution<Index> weighted_row(parts.weights.begin(), parts.weights.end());
    std::normal_distribution<double> normal;

    Matrix rows(parts.points.dtype(), count, dims);
    std::vector<double> direction(dims);
    with_type(rows.dtype(), [&]<class T>(T) {
        for (Index i = 0; i < count; ++i) {
            const Index centre = parts.weights.empty() ? any_row(random) : weighted_row(random);
            if (const auto& sphere = model.impl().sphere) {
                const auto place = sphere->random_place(parts.points(centre, 0), parts.points(centre, 1), random);
                for (Index k = 0; k < dims; ++k) rows.mutable_view().at<T>(i, k) = static_cast<T>(place.at(k));
                continue;
            }
            std::ranges::generate(direction, [&] { return normal(random); });
            const double length =
                std::sqrt(std::inner_product(direction.begin(), direction.end(), direction.begin(), 0.0));
            const double stretch = length > 0 ? random_radius(parts.kernel, dims, random) / length : 0;
            for (Index k = 0; k < dims; ++k) {
                const double offset = stretch * direction[k] * parts.bandwidth[k % parts.bandwidth.size()];
                rows.mutable_view().at<T>(i, k) = static_cast<T>(parts.points(centre, k) + offset);
            }
        }
    });
    return rows;
}

}  // namespace mercer
