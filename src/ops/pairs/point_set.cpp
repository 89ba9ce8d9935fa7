#include "ops/pairs/point_set.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/checks.hpp"
#include "core/random.hpp"
#include "kernels/profile_guard.hpp"
#include "kernels/tabulated_profile.hpp"
#include "ops/pairs/point_samples.hpp"

namespace mercer {
namespace {

/// The profile for coordinates in which the kernel's length scale is `unit`.
Profile at_scale(Profile profile, double unit) {
    if (profile.metric == Metric::product) return profile;
    const double metric_unit =
        profile.metric == Metric::absolute || profile.metric == Metric::chi2 ? unit : unit * unit;
    profile.gain /= metric_unit;
    if (profile.shape == ProfileShape::step) profile.offset = metric_unit;
    return profile;
}

/// A power of two, so exact, that brings `unit` within about 2^±40, where squared distances neither overflow nor
/// vanish. Halving on top keeps every difference finite.
double exact_stretch(double unit) {
    if (std::isinf(unit)) return 0;
    const int exponent = std::ilogb(unit);
    return std::ldexp(0.5, std::min(std::clamp(exponent, -40, 40) - exponent, 1023));
}

/// A fixed offset for each coordinate, far below a length scale and far above its last place. It changes no distance,
/// but keeps equal coordinates from rounding alike, which math/product_errors.hpp relies on.
void dither(std::vector<double>& centre, double length) {
    if (std::isinf(length)) return;
    const double size = 0x1p-7 * length * std::min(1.0, 16 / std::sqrt(static_cast<double>(centre.size())));
    RandomBits bits(0);
    for (double& value : centre) value += size * (static_cast<double>(bits() >> 11) * 0x1p-52 - 1);
}

void require_histograms(const Spread& spread, const Origin& origin) {
    require(!spread.has_negative, "{} has a negative entry, and the sentropic and chi2 kernels are for histograms",
            origin.name);
}

void check_for_mapping(const Backend& backend, MatrixView points, bool histograms, const Origin& origin) {
    const Spread spread = checked_spread(backend, points, nullptr, origin);
    if (histograms) require_histograms(spread, origin);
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

PointSet::PointSet(const Backend& backend, const KernelTerm& term, const Matrix& points, const Origin& origin,
                   Index factors, Centring centring)
    : dtype_(points.dtype()), factor_(term.factor), factors_(factors) {
    if (feature_count(term, points.cols()) > 0) {
        check_for_mapping(backend, points, term.parts.front().is_for_histograms(), origin);
    }
    geometry_ = geometry_of(backend, term, points);
    profile_ = at_scale(geometry_.profile, geometry_.unit);
    if (!geometry_.features.empty()) features_ = DeviceArray<Feature>(backend, geometry_.features);

    mapped_points_.coordinates = coordinates_of(backend, points);
    if (!decays(profile_.shape) || centring == Centring::none) {
        mapped_points_.spread = spread_of(backend, mapped_points_.coordinates, origin);
        return;
    }
    centre_on(backend, backend.kernels().column_means(mapped_points_.coordinates), origin);
    typical_square_ = mapped_points_.spread.total / static_cast<double>(std::max<Index>(points.rows(), 1));
    // Rows that lie far out may have drawn the mean away from all the others.
    constexpr double far_out = 32;
    if (is_euclidean(profile_.metric) && mapped_points_.spread.largest > far_out * typical_square_ &&
        squared_radius(mapped_points_) > far_out) {
        Bulk bulk = bulk_of(backend, mapped_points_.coordinates);
        centre_on(backend, bulk.centre, origin);
        typical_square_ = bulk.squared_radius;
        for (std::size_t k = 0; k < host_centre_.size(); ++k)
            typical_square_ += std::pow(host_centre_[k] - bulk.centre[k], 2);
    }
}

void PointSet::centre_on(const Backend& backend, std::vector<double> centre, const Origin& origin) {
    dither(centre, geometry_.unit);
    host_centre_ = std::move(centre);
    centre_ = DeviceArray<double>(backend, host_centre_);
    mapped_points_.spread = spread_of(backend, mapped_points_.coordinates, origin);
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
    if (features() == nullptr) {
        const Spread spread = checked_spread(backend, coordinates, centre_.data(), origin);
        if (profile_.metric == Metric::chi2) require_histograms(spread, origin);
        return spread;
    }
    const Spread spread = backend.kernels().spread(coordinates, centre_.data());
    require(spread.first_bad_row == Spread::no_row, "{} overflows when divided by the kernel's scale", origin.name);
    return spread;
}

/// The largest squared distance from the centre, in length scales.
double PointSet::squared_radius(const MappedPoints& others) const {
    const double unit = geometry_.unit;
    // A squared distance of 0 may be one that underflowed, so the smallest scales never count as near.
    return unit > 1e-100 ? std::max(mapped_points_.spread.largest, others.spread.largest) / unit / unit : infinity;
}

/// What the distance may cost a value. The rest of the promise is for the profile and the sum.
double PointSet::tolerance(DType dtype) const { return 0.9 * promised_accuracy(dtype) / static_cast<double>(factors_); }

KernelPlan PointSet::plan(const Backend& backend, const MappedPoints& others) const {
    const KernelPlan unguarded = unguarded_plan(backend, others);
    return unguarded.method == Method::differences ? guarded_plan(backend, others).value_or(unguarded) : unguarded;
}

KernelPlan PointSet::unguarded_plan(const Backend& backend, const MappedPoints& others) const {
    const KernelOps& ops = backend.kernels();
    if (!decays(profile_.shape)) {
        Spread both = mapped_points_.spread;
        both.include(others.spread);
        return dot_product_plan(ops, both);
    }
    if (const auto plan = factored_plan(ops, dtype_, squared_radius(others))) return *plan;
    if (features() == nullptr || dtype_ == DType::float64) return written_plan();

    // Rounding a feature to float32 moves it by 2^-24 of its size, which must stay far below a length scale. A table
    // may be steep at any distance. A histogram's entries are rounded where they lie, so that small ones keep their
    // digits.
    const bool crossed = profile_.metric == Metric::crossed;
    const auto terms = static_cast<double>(profile_.metric == Metric::absolute ? host_centre_.size() : 1);
    const double offset =
        crossed ? std::inner_product(host_centre_.begin(), host_centre_.end(), host_centre_.begin(), 0.0) : 0;
    const double radius =
        (std::sqrt(terms * squared_radius(others)) + std::sqrt(offset)) * static_cast<double>(factors_);
    if (radius <= (crossed ? 10 : 20) && !geometry_.table) {
        KernelPlan plan = written_plan();
        plan.dtype = dtype_;
        plan.centre = crossed ? nullptr : centre_.data();
        return plan;
    }
    // Two parts are rounded by 2^-48.
    if (is_euclidean(profile_.metric) && radius <= 1e7) return gradient_plan();
    return factored_plan(ops, DType::float64, squared_radius(others)).value_or(written_plan());
}

/// Subtracts first and scales afterwards: rounding a coordinate could move it by more than a small scale.
KernelPlan PointSet::written_plan() const {
    const double stretch = decays(profile_.shape) ? exact_stretch(geometry_.unit) : 1;
    // Stretching a tiny scale could push float32 coordinates out of range.
    const DType dtype = stretch > 1 ? DType::float64 : mapped_points_.coordinates.dtype();
    return {.profile = at_scale(geometry_.profile, stretch == 0 ? 1 : geometry_.unit * stretch),
            .method = Method::differences,
            .dtype = dtype,
            .dims = mapped_points_.coordinates.cols(),
            .stretch = stretch,
            .factor = factor_};
}

KernelPlan PointSet::gradient_plan() const {
    KernelPlan plan = written_plan();
    if (features() != nullptr && dtype_ == DType::float32 && is_euclidean(profile_.metric) &&
        squared_radius(mapped_points_) <= 1e14) {
        plan.profile.metric = Metric::split_squared;
        plan.dtype = dtype_;
        plan.dims *= 2;
        plan.centre = centre_.data();
    }
    return plan;
}

/// For a Gaussian profile whose every pair keeps the tolerance.
std::optional<KernelPlan> PointSet::factored_plan(const KernelOps& ops, DType dtype, double squared_radius) const {
    const bool crossed = profile_.metric == Metric::crossed;
    if (profile_.shape != ProfileShape::gaussian || !(crossed || is_euclidean(profile_.metric))) return std::nullopt;
    const ProductErrors errors = ops.product_errors(dtype, mapped_points_.coordinates.cols());
    // Up to here, a term whose weight underflows is negligible beside that of the largest weight.
    constexpr double factors_in_range = 280;
    if (!(squared_radius <= factors_in_range && errors.factored * squared_radius <= tolerance(dtype)))
        return std::nullopt;
    return KernelPlan{.profile = geometry_.profile,
                      .method = errors.method,
                      .dtype = dtype,
                      .dims = mapped_points_.coordinates.cols(),
                      .centre = centre_.data(),
                      .stretch = std::sqrt(geometry_.profile.gain * (crossed ? 1 : 2)) / geometry_.unit,
                      .factor = factor_};
}

/// For a Euclidean distance, if the job is large enough to be worth sampling the points, and few of its pairs would be
/// redone.
std::optional<KernelPlan> PointSet::guarded_plan(const Backend& backend, const MappedPoints& others) const {
    const MatrixView coordinates = mapped_points_.coordinates;
    // In slices of time. The sampling costs more in many dimensions.
    const double least_work = 1e-3 * std::max(static_cast<double>(coordinates.cols()) / 256, 1.0);
    // What products save grows with the dimension, and a redo costs a round trip to memory in any.
    const double most_redone = std::min(2e-4 * static_cast<double>(coordinates.cols()), 0.01);
    const ProductErrors errors = backend.kernels().product_errors(dtype_, coordinates.cols());
    const double pairs = static_cast<double>(coordinates.rows()) * static_cast<double>(others.coordinates.rows());
    if (!is_euclidean(profile_.metric) || std::isinf(errors.guarded) || !std::isnormal(typical_square_) ||
        pairs * operations_per_pair(coordinates.cols()) < least_work * backend.operations_per_slice(dtype_)) {
        return std::nullopt;
    }
    // Most points come to lie between 2 and 4 from the centre, where float16 has room on either side.
    const double stretch = std::ldexp(2.0, -std::ilogb(std::sqrt(typical_square_)));
    const double unit = geometry_.unit * stretch / std::numbers::sqrt2;
    if (unit < 0x1p-30 || unit > 0x1p30 || stretch < 0x1p-100 || stretch > 0x1p100) return std::nullopt;

    KernelPlan plan{.profile = at_scale(geometry_.profile, unit),
                    .method = errors.method,
                    .dtype = dtype_,
                    .dims = coordinates.cols(),
                    .centre = centre_.data(),
                    .stretch = stretch,
                    .factor = factor_};
    if (profile_.shape == ProfileShape::step)
        plan.profile.offset = std::pow(geometry_.unit * stretch, 2) / 2;  // To the bit.
    const double support = geometry_.table ? geometry_.table->support() : 1;
    plan.guard = guard_for(plan.profile, support, errors.guarded, tolerance(dtype_));
    if (fraction_redone(backend, plan.guard, host_centre_, stretch, coordinates, others.coordinates) > most_redone)
        return std::nullopt;
    return plan;
}

KernelPlan PointSet::dot_product_plan(const KernelOps& ops, const Spread& spread) const {
    KernelPlan plan = written_plan();
    plan.method = Method::products;

    // The two float16 parts hold a row to float32's precision if its norm lies between 1 and 2^15.
    // A power multiplies their error by its degree, and with no centre to dither it may be half as large again.
    if (!ops.can_split(dtype_)) return plan;
    if (1.5 * ops.product_errors(dtype_, plan.dims).factored * profile_.degree > tolerance(dtype_)) return plan;
    if (mapped_points_.spread.largest <= 0x1p-40 || mapped_points_.spread.largest >= 0x1p40) return plan;
    const double stretch = std::ldexp(1.0, 11 - std::ilogb(std::sqrt(mapped_points_.spread.largest)));
    if (std::sqrt(spread.largest) * stretch < 0x1p15 && std::sqrt(spread.smallest_nonzero) * stretch >= 1) {
        plan.method = Method::split_products;
        plan.stretch = stretch;
        plan.profile.gain /= stretch * stretch;
    }
    return plan;
}

std::vector<PointSet> point_sets(const Backend& backend, const Factors& factors, const Matrix& points,
                                 const Origin& origin, Centring centring) {
    std::vector<PointSet> sets;
    for (const Range term : factors.terms) {
        for (Index f = term.first; f < term.end(); ++f)
            sets.emplace_back(backend, factors.all[f], points, origin, term.count, centring);
    }
    return sets;
}

double largest_value(const Factors& factors, std::span<const PointSet> sets) {
    double sum = 0;
    for (const Range term : factors.terms) {
        double product = 1;
        for (const PointSet& set : sets.subspan(term.first, term.count)) product *= set.factor() * set.largest_value();
        sum += product;
    }
    return sum;
}

double operations_per_pair(const Kernel& kernel, Index dims, Index columns) {
    double operations = 0;
    for (const KernelTerm& term : Factors(kernel).all) {
        operations += operations_per_pair(std::max(dims, feature_count(term, dims)), columns);
    }
    return operations;
}

Index bytes_per_point(const Backend& backend, const Kernel& kernel, DType dtype, Index dims, Index columns) {
    Index bytes = dims * size_of(dtype);
    for (const KernelTerm& term : Factors(kernel).all) {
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
