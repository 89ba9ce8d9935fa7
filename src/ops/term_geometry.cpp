#include "ops/term_geometry.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/checks.hpp"

namespace mercer {
namespace {

using std::numbers::log2e;
using Map = Feature::Map;

Profile profile_at_unit_scale(const BasicKernel& kernel) {
    const auto curve = [](Metric metric, Curve shape, double gain) { return Profile{metric, shape, 0, gain}; };
    switch (kernel.family) {
        case Family::gaussian:
        case Family::periodic:
            return curve(Metric::squared, Curve::gaussian, log2e / 2);
        case Family::matern: {
            const Curve smooth = kernel.nu == 1.5 ? Curve::matern32 : Curve::matern52;
            return curve(Metric::squared, kernel.nu == 0.5 ? Curve::exponential : smooth,
                         2 * kernel.nu * log2e * log2e);
        }
        case Family::epanechnikov:
            return curve(Metric::squared, Curve::parabola, 1);
        case Family::cone:
            return curve(Metric::squared, Curve::cone, 1);
        case Family::cosine:
            return curve(Metric::squared, Curve::cosine, 1);
        case Family::tophat:
            return {Metric::squared, Curve::step, 0, 1, 1};
        case Family::absdiff:
            return curve(Metric::absolute, Curve::exponential, log2e * log2e);
        case Family::sentropic:
            return kernel.root ? curve(Metric::crossed, Curve::exponential, log2e * log2e)
                               : curve(Metric::crossed, Curve::gaussian, log2e);
        case Family::linear:
            return curve(Metric::product, Curve::linear, 1);
        case Family::polynomial:
            return {Metric::product, Curve::polynomial, kernel.degree, kernel.gamma, kernel.coef0};
        case Family::sigmoid:
            break;
    }
    return {Metric::product, Curve::sigmoid, 0, kernel.gamma, kernel.coef0};
}

double for_column(const std::vector<double>& values, Index column) { return values[values.size() == 1 ? 0 : column]; }

/// The smallest finite scale among the kernels of a product that are not periodic, or 1.
double finest_scale(const KernelTerm& term) {
    double finest = infinity;
    for (const BasicKernel& part : term.parts) {
        if (part.family != Family::periodic) finest = std::min(finest, std::ranges::min(part.scale));
    }
    return std::isinf(finest) ? 1 : finest;
}

/// A block of d features for each kernel of the product, and two for a periodic one:
/// |Δ(cos, sin)|² = 4 sin²(π Δx / period). Columns whose scale is `unit` pass through with no rounding.
std::vector<Feature> scaled_features(const Backend& backend, const KernelTerm& term, MatrixView points, double unit) {
    const std::vector<double> means = backend.kernels().column_means(points);
    std::vector<Feature> features;
    for (const BasicKernel& part : term.parts) {
        const bool periodic = part.family == Family::periodic;
        for (const Map map : periodic ? std::vector{Map::cosine, Map::sine} : std::vector{Map::scaled}) {
            for (Index k = 0; k < points.cols(); ++k) {
                const double amplitude = unit / for_column(part.scale, k);
                const double origin = amplitude == 1 ? 0 : means[k];
                features.push_back({map, k, amplitude, periodic ? for_column(part.period, k) : origin});
            }
        }
    }
    return features;
}

double squared_radius(const Backend& backend, Map map, MatrixView points) {
    std::vector<Feature> features(points.cols());
    for (Index k = 0; k < points.cols(); ++k) features[k] = {map, k};
    const Matrix values = mapped(backend, DeviceArray<Feature>(backend, features), points);
    const DeviceArray<double> centre(backend, backend.kernels().column_means(values));
    return backend.kernels().spread(values, centre.data()).largest;
}

/// D = Σ Δ(x b) Δ(ln x / b) for any b. The b that gives both factors one size makes their products most accurate.
std::vector<Feature> histogram_features(const Backend& backend, const BasicKernel& kernel, MatrixView points) {
    const double ratio =
        squared_radius(backend, Map::logarithm, points) / squared_radius(backend, Map::floored, points);
    const double balance = std::isnormal(ratio) ? std::pow(ratio, 0.25) : 1;
    const double amplitude = std::pow(kernel.scale.front(), kernel.root ? -2 : -1);
    std::vector<Feature> features;
    for (Index k = 0; k < points.cols(); ++k) {
        features.push_back({Map::floored, k, amplitude * balance});
        features.push_back({Map::logarithm, k, amplitude / balance});
    }
    return features;
}

}  // namespace

Index feature_count(const KernelTerm& term, Index dims) {
    Index count = 0;
    for (const BasicKernel& part : term.parts) {
        for (const auto& [name, values] : {std::pair("scales", &part.scale), std::pair("periods", &part.period)}) {
            require(values->size() == 1 || std::ssize(*values) == dims,
                    "the kernel has {} {}, but the points have {} features", values->size(), name, dims);
        }
        count += part.family == Family::periodic || part.family == Family::sentropic ? 2 * dims : dims;
    }
    const std::vector<double>& scale = term.parts.front().scale;
    const bool one_scale = std::ranges::adjacent_find(scale, std::not_equal_to()) == scale.end();
    return count == dims && one_scale ? 0 : count;
}

TermGeometry geometry_of(const Backend& backend, const KernelTerm& term, MatrixView points) {
    const BasicKernel& first = term.parts.front();
    TermGeometry geometry{profile_at_unit_scale(first)};
    if (feature_count(term, points.cols()) == 0) {
        // √(Σ |Δx|) / (2 scale²) = √(Σ |Δx| / (4 scale⁴)).
        const double scale = first.scale.front();
        geometry.unit = first.family == Family::absdiff ? std::max(4 * std::pow(scale, 4), 0x1p-1000) : scale;
    } else if (first.family == Family::sentropic) {
        geometry.features = histogram_features(backend, first, points);
    } else {
        geometry.unit = finest_scale(term);
        geometry.features = scaled_features(backend, term, points, geometry.unit);
    }
    return geometry;
}

double largest_value_of(const Profile& profile, double squared_norm) {
    if (profile.curve == Curve::linear) return squared_norm;
    if (profile.curve != Curve::polynomial) return 1;
    return integer_power(std::abs(profile.gain) * squared_norm + std::abs(profile.offset), profile.degree);
}

Matrix mapped(const Backend& backend, const DeviceArray<Feature>& features, MatrixView points) {
    Matrix values = backend.scratch_matrix(DType::float64, points.rows(), features.size());
    backend.kernels().map_features(features.data(), points, values.mutable_view());
    return values;
}

}  // namespace mercer
