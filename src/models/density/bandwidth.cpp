#include "models/density/bandwidth.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "models/density/column.hpp"
#include "models/density/density_kernel.hpp"
#include "models/density/left_out_likelihood.hpp"
#include "models/density/sheather_jones.hpp"
#include "models/density/sphere.hpp"
#include "ops/pairs/kernel_ops.hpp"

namespace mercer {
namespace {

constexpr std::string_view constant_rows = "X is constant, so no bandwidth follows from its spread: give a number";

/// Each feature's standard deviation. A constant feature takes the geometric mean of the others'.
std::vector<double> spreads(MatrixView points, std::span<const double> weights) {
    std::vector<double> deviations(points.cols());
    for (Index k = 0; k < points.cols(); ++k) deviations[k] = Column(points, k, weights).deviation;
    const auto varying = static_cast<double>(points.cols() - std::ranges::count(deviations, 0.0));
    require(varying > 0, constant_rows);
    double mean_log = 0;
    for (const double deviation : deviations) mean_log += deviation > 0 ? std::log(deviation) / varying : 0;
    std::ranges::replace(deviations, 0.0, std::exp(mean_log));
    return deviations;
}

/// One for both directions along the sphere: the root of half the variance of the unit vectors.
std::vector<double> spread_on_sphere(MatrixView places, std::span<const double> weights) {
    const Matrix vectors = unit_vectors(places);
    double variance = 0;
    for (Index k = 0; k < vectors.cols(); ++k) variance += std::pow(Column(vectors, k, weights).deviation, 2);
    require(variance > 0, constant_rows);
    return {std::sqrt(variance / 2)};
}

std::vector<double> times(double factor, std::vector<double> values) {
    for (double& value : values) value *= factor;
    return values;
}

}  // namespace

std::vector<double> choose_bandwidth(const Context::Impl& context, const std::shared_ptr<const Backend>& backend,
                                     BandwidthRule rule, const KernelDensityParts& parts) {
    const MatrixView points = parts.points;
    require(points.rows() > 1, "a bandwidth rule needs at least two rows, and X has 1 sample: give a number");
    const double to_kernel = 1 / axis_deviation(parts.kernel, points.cols());
    const bool on_sphere = parts.metric == DensityMetric::haversine;
    require(!on_sphere || rule == BandwidthRule::scott || rule == BandwidthRule::silverman,
            "the bandwidth of the haversine metric is a number, scott or silverman");
    if (rule == BandwidthRule::sheather_jones) {
        require(parts.weights.empty(), "the Sheather-Jones rule takes no unequal sample weights: choose cv or scott");
        return times(to_kernel, sheather_jones(context, *backend, points, {}));
    }

    const std::vector<double> weights =
        parts.weights.empty() ? parts.weights : times(1 / std::ranges::max(parts.weights), parts.weights);
    const auto d = static_cast<double>(points.cols());
    const double count = effective_count(weights, points.rows()) * (rule == BandwidthRule::silverman ? (d + 2) / 4 : 1);
    std::vector<double> plain = times(to_kernel * std::pow(count, -1 / (d + 4)),
                                      on_sphere ? spread_on_sphere(points, weights) : spreads(points, weights));
    if (rule != BandwidthRule::cv) return plain;
    return times(LeftOutLikelihood(context, backend, parts.kernel, points, weights, plain).best_multiple(), plain);
}

double rule_operations(BandwidthRule rule, Index rows, Index cols) {
    if (rule == BandwidthRule::sheather_jones) return sheather_jones_operations(rows, cols, {});
    if (rule != BandwidthRule::cv) return 0;
    return LeftOutLikelihood::usual_evaluations * std::pow(static_cast<double>(rows), 2) * operations_per_pair(cols);
}

}  // namespace mercer
