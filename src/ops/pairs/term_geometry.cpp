#include "ops/pairs/term_geometry.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "kernels/kernel_families.hpp"
#include "kernels/tabulated_profile.hpp"
#include "ops/device/tasks.hpp"

namespace mercer {
namespace {

using Map = Feature::Map;

double for_column(const std::vector<double>& values, Index column) { return values[values.size() == 1 ? 0 : column]; }

/// The smallest finite scale among the kernels of a product that are not periodic, or 1.
double finest_scale(const KernelTerm& term) {
    double finest = infinity;
    for (const BasicKernel& part : term.parts) {
        if (part.family != Family::periodic) finest = std::min(finest, std::ranges::min(part.scale));
    }
    return std::isinf(finest) ? 1 : finest;
}

/// Columns whose scale is `unit` pass through with no rounding.
std::vector<Feature> scaled_features(const Backend& backend, const KernelTerm& term, MatrixView points, double unit) {
    std::vector<Feature> features = centred_features(term, backend.kernels().column_means(points), unit);
    for (Feature& feature : features) {
        if (feature.map == Map::scaled && feature.amplitude == 1) feature.parameter = 0;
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

/// The length scale of a kernel that takes the points as they are.
double unit_of(const BasicKernel& kernel) {
    const double scale = kernel.family == Family::chi2 ? 1 / kernel.gamma : kernel.scale.front();
    // √(Σ |Δx|) / (2 scale²) = √(Σ |Δx| / (4 scale⁴)).
    return kernel.family == Family::absdiff ? std::max(4 * std::pow(scale, 4), 0x1p-1000) : scale;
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

std::vector<Feature> centred_features(const KernelTerm& term, const std::vector<double>& means, double unit) {
    std::vector<Feature> features;
    for (const BasicKernel& part : term.parts) {
        const bool periodic = part.family == Family::periodic;
        for (const Map map : periodic ? std::vector{Map::cosine, Map::sine} : std::vector{Map::scaled}) {
            for (Index k = 0; k < std::ssize(means); ++k) {
                const double amplitude = unit / for_column(part.scale, k);
                features.push_back({map, k, amplitude, periodic ? for_column(part.period, k) : means[k]});
            }
        }
    }
    return features;
}

TermGeometry geometry_of(const Backend& backend, const KernelTerm& term, MatrixView points) {
    const BasicKernel& first = term.parts.front();
    const UnitProfile unit_profile = row_of(first.family).profile(first);
    TermGeometry geometry{.profile = unit_profile.profile, .table = unit_profile.table};
    if (unit_profile.table && !backend.space().is_host()) {
        geometry.single_on_gpu = DeviceArray(backend, unit_profile.table->single());
        geometry.fine_on_gpu = DeviceArray(backend, unit_profile.table->fine());
        geometry.profile.table.single.on_gpu = geometry.single_on_gpu.data();
        geometry.profile.table.fine.on_gpu = geometry.fine_on_gpu.data();
        backend.finish();  // Another thread's queue may read them next.
    }
    if (feature_count(term, points.cols()) == 0) {
        geometry.unit = unit_of(first);
    } else if (first.family == Family::sentropic) {
        geometry.features = histogram_features(backend, first, points);
    } else {
        geometry.unit = finest_scale(term);
        geometry.features = scaled_features(backend, term, points, geometry.unit);
    }
    return geometry;
}

double TermGeometry::largest_value(double squared_radius) const {
    if (table && !table->falls_from_one()) return table->largest_up_to(4 * squared_radius / unit / unit);
    if (profile.shape == ProfileShape::linear) return squared_radius;
    if (profile.shape != ProfileShape::polynomial) return 1;
    return integer_power(std::abs(profile.gain) * squared_radius + std::abs(profile.offset), profile.degree);
}

double operations_per_slice(const Backend& backend, const Kernel& kernel, Index dims, DType dtype) {
    // Mapped features and tiny scales may be paired in float64, as the logarithms of products are.
    const Factors factors(kernel);
    const auto may_widen = [&](const KernelTerm& term) {
        return feature_count(term, dims) > 0 || unit_of(term.parts.front()) < 0x1p-40;
    };
    return backend.operations_per_slice(
        factors.has_products() || std::ranges::any_of(factors.all, may_widen) ? DType::float64 : dtype);
}

Matrix mapped(const Backend& backend, const DeviceArray<Feature>& features, MatrixView points) {
    Matrix values = backend.scratch_matrix(DType::float64, points.rows(), features.size());
    backend.run(tasks::MapFeatures{features.data(), points, values.mutable_view()});
    return values;
}

}  // namespace mercer
