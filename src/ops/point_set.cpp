#include "ops/point_set.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/checks.hpp"
#include "ops/term_geometry.hpp"

namespace mercer {
namespace {

/// The profile for coordinates in which the kernel's length scale is `unit`.
Profile at_scale(Profile profile, double unit) {
    if (profile.metric == Metric::product) return profile;
    const double metric_unit = profile.metric == Metric::absolute ? unit : unit * unit;
    profile.gain /= metric_unit;
    if (profile.curve == Curve::step) profile.offset = metric_unit;
    return profile;
}

/// A power of two, so exact, that brings `unit` within about 2^±40, where squared distances neither overflow nor
/// vanish. Halving on top keeps every difference finite.
double exact_stretch(double unit) {
    if (std::isinf(unit)) return 0;
    const int exponent = std::ilogb(unit);
    return std::ldexp(0.5, std::min(std::clamp(exponent, -40, 40) - exponent, 1023));
}

void check_for_mapping(const Backend& backend, MatrixView points, bool histograms, const Origin& origin) {
    const Spread spread = checked_spread(backend, points, nullptr, origin);
    require(!histograms || !spread.has_negative, "{} has a negative entry, and the sentropic kernel is for histograms",
            origin.name);
}

}  // namespace

Spread checked_spread(const Backend& backend, MatrixView points, const double* centre, const Origin& origin) {
    const Spread spread = backend.kernels().spread(points, centre);
    if (spread.first_bad_row != Spread::no_row) {
        throw InvalidArgument(fmt::format("{} contains NaN or infinity, in the row with index {}", origin.name,
                                          origin.row(spread.first_bad_row)));
    }
    return spread;
}

PointSet::PointSet(const Backend& backend, const KernelTerm& term, const Matrix& points, const Origin& origin)
    : dtype_(points.dtype()), factor_(term.factor) {
    if (feature_count(term, points.cols()) > 0) {
        check_for_mapping(backend, points, term.family() == Family::sentropic, origin);
    }
    const TermGeometry geometry = geometry_of(backend, term, points);
    unit_profile_ = geometry.profile;
    unit_ = geometry.unit;
    profile_ = at_scale(unit_profile_, unit_);
    if (!geometry.features.empty()) features_ = DeviceArray<Feature>(backend, geometry.features);

    own_.coordinates = coordinates_of(backend, points);
    if (decays(profile_.curve)) {
        const std::vector<double> means = backend.kernels().column_means(own_.coordinates);
        centre_ = DeviceArray<double>(backend, means);
        centre_norm_ = std::sqrt(std::inner_product(means.begin(), means.end(), means.begin(), 0.0));
    }
    own_.spread = spread_of(backend, own_.coordinates, origin);
}

MappedPoints PointSet::map(const Backend& backend, const Matrix& others, const Origin& origin) const {
    if (features() != nullptr) check_for_mapping(backend, others, profile_.metric == Metric::crossed, origin);
    const Matrix coordinates = coordinates_of(backend, others);
    return {coordinates, spread_of(backend, coordinates, origin)};
}

Matrix PointSet::coordinates_of(const Backend& backend, const Matrix& points) const {
    return features() == nullptr ? points : mapped(backend, features_, points);
}

Spread PointSet::spread_of(const Backend& backend, MatrixView coordinates, const Origin& origin) const {
    if (features() == nullptr) return checked_spread(backend, coordinates, centre_.data(), origin);
    const Spread spread = backend.kernels().spread(coordinates, centre_.data());
    require(spread.first_bad_row == Spread::no_row, "{} overflows when divided by the kernel's scale", origin.name);
    return spread;
}

/// The largest squared distance from the centre, in length scales.
double PointSet::reach(const MappedPoints& others) const {
    // A squared distance of 0 may be one that underflowed, so the smallest scales never count as near.
    return unit_ > 1e-100 ? std::max(own_.spread.largest, others.spread.largest) / unit_ / unit_ : infinity;
}

KernelPlan PointSet::plan(const Backend& backend, const MappedPoints& others) const {
    const KernelOps& ops = backend.kernels();
    if (!decays(profile_.curve)) {
        Spread both = own_.spread;
        both.include(others.spread);
        return dot_product_plan(ops, both);
    }

    const bool crossed = profile_.metric == Metric::crossed;
    const auto method_in = [&](DType dtype) {
        const bool factors = profile_.curve == Curve::gaussian;
        return factors ? ops.gaussian_method(dtype, own_.coordinates.cols(), reach(others)) : Method::differences;
    };
    KernelPlan plan = gradient_plan();
    if (features() != nullptr && dtype_ == DType::float32) {
        // Rounding a feature to float32 moves it by 2^-24 of its size, which must stay far below a length scale.
        // A histogram's entries are rounded where they lie, so that the small ones keep their digits.
        const double radius = std::sqrt(reach(others)) + (crossed ? centre_norm_ : 0);
        if (radius <= (crossed ? 10 : 20) || method_in(dtype_) != Method::differences) {
            plan.dtype = dtype_;
            plan.centre = crossed ? nullptr : centre_.data();
        }
    }
    plan.method = method_in(plan.dtype);
    if (plan.method != Method::differences) {
        plan.profile = unit_profile_;
        plan.centre = centre_.data();
        plan.stretch = std::sqrt(unit_profile_.gain * (crossed ? 1 : 2)) / unit_;
    }
    return plan;
}

/// Subtracts first and scales afterwards: rounding a coordinate could move it by more than a small scale.
KernelPlan PointSet::gradient_plan() const {
    const double stretch = decays(profile_.curve) ? exact_stretch(unit_) : 1;
    // Stretching a tiny scale could push float32 coordinates out of range.
    const DType dtype = stretch > 1 ? DType::float64 : own_.coordinates.dtype();
    return {.profile = at_scale(unit_profile_, stretch == 0 ? 1 : unit_ * stretch),
            .method = Method::differences,
            .dtype = dtype,
            .dims = own_.coordinates.cols(),
            .stretch = stretch,
            .factor = factor_};
}

KernelPlan PointSet::dot_product_plan(const KernelOps& ops, const Spread& spread) const {
    KernelPlan plan = gradient_plan();
    plan.method = Method::products;

    // The two float16 parts hold a row to float32's precision if its norm lies between 1 and 2^15.
    // A power multiplies their error by its degree.
    constexpr int highest_split_degree = 8;
    if (!ops.can_split(dtype_) || profile_.degree > highest_split_degree) return plan;
    if (own_.spread.largest <= 0x1p-40 || own_.spread.largest >= 0x1p40) return plan;
    const double stretch = std::ldexp(1.0, 11 - std::ilogb(std::sqrt(own_.spread.largest)));
    if (std::sqrt(spread.largest) * stretch < 0x1p15 && std::sqrt(spread.smallest_nonzero) * stretch >= 1) {
        plan.method = Method::split_products;
        plan.stretch = stretch;
        plan.profile.gain /= stretch * stretch;
    }
    return plan;
}

double PointSet::largest_value() const { return largest_value_of(profile_, own_.spread.largest); }

double operations_per_pair(const Kernel& kernel, Index dims, Index columns) {
    double operations = 0;
    for (const KernelTerm& term : kernel.impl().terms) {
        operations += operations_per_pair(std::max(dims, feature_count(term, dims)), columns);
    }
    return operations;
}

Index bytes_per_point(const Backend& backend, const Kernel& kernel, DType dtype, Index dims, Index columns) {
    Index bytes = dims * size_of(dtype);
    for (const KernelTerm& term : kernel.impl().terms) {
        // Features are float64, may be packed as such, and for a histogram are packed twice.
        const Index features = feature_count(term, dims);
        const Index copies = term.family() == Family::sentropic ? 2 : 1;
        bytes += features == 0 ? backend.kernels().bytes_per_point(dtype, dims, columns)
                               : features * size_of(DType::float64) +
                                     backend.kernels().bytes_per_point(DType::float64, copies * features, columns);
    }
    return bytes;
}

}  // namespace mercer
