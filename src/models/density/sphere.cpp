#include "models/density/sphere.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/checks.hpp"
#include "core/elements.hpp"
#include "core/parallel.hpp"
#include "kernels/kernel_families.hpp"
#include "kernels/tabulated_profile.hpp"
#include "models/density/density_kernel.hpp"
#include "ops/device/backend.hpp"

namespace mercer {
namespace {

using std::numbers::pi;
using Point = std::array<double, 3>;

/// The angle at which the cap around the antipode begins. It covers 7% of the sphere.
constexpr double rim = 2.6;

/// Of a matrix from `unit_vectors`.
Point point_at(MatrixView vectors, Index row) {
    const double* values = elements<double>(vectors) + 3 * row;
    return {values[0], values[1], values[2]};
}

double dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/// Kahan's formula, which keeps its digits at every angle.
double angle_between(const Point& a, const Point& b) {
    const Point difference = {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
    const Point sum = {a[0] + b[0], a[1] + b[1], a[2] + b[2]};
    return 2 * std::atan2(std::sqrt(dot(difference, difference)), std::sqrt(dot(sum, sum)));
}

Kernel chord_kernel(DensityKernel kernel, double bandwidth) {
    require(bandwidth >= 1e-12, "a bandwidth of {} radians is lost in the rounding of the coordinates", bandwidth);
    // A table may have a corner where r is a power of 2, so the scale is such a fraction of the last chord.
    const double last = is_compact(kernel) ? std::min(bandwidth, rim) : rim;
    const double end = std::ldexp(1.0, std::max(std::ilogb(last / bandwidth), 0));
    const double scale = 2 * std::sin(last / 2) / end;
    const auto log_at = [&](double r) {
        return log_profile(kernel, (r < end ? 2 * std::asin(r * scale / 2) : last) / bandwidth);
    };
    if (is_compact(kernel)) return Kernel::radial([&](double r) { return std::exp(log_at(r)); }, scale);
    return radial_kernel(
        TabulatedProfile::of_logarithm([&](double t) { return log_at(std::sqrt(t)) * std::numbers::log2e; }), scale);
}

/// log Σ_i exp(term(i)).
template <class Term>
double log_sum(Index count, const Term& term) {
    double largest = -infinity;
    double sum = 0;
    for (Index i = 0; i < count; ++i) {
        const double value = term(i);
        if (value > largest) {
            sum = sum * std::exp(largest - value) + 1;
            largest = value;
        } else if (value > -infinity) {
            sum += std::exp(value - largest);
        }
    }
    return largest + std::log(sum);
}

}  // namespace

Matrix unit_vectors(MatrixView places) {
    require(places.cols() == 2, "the haversine metric takes 2 features, latitude and longitude in radians, not {}",
            places.cols());
    Matrix vectors(DType::float64, places.rows(), 3);
    for (Index i = 0; i < places.rows(); ++i) {
        double* vector = elements<double>(vectors.mutable_view()) + 3 * i;
        vector[0] = std::cos(places(i, 0)) * std::cos(places(i, 1));
        vector[1] = std::cos(places(i, 0)) * std::sin(places(i, 1));
        vector[2] = std::sin(places(i, 0));
    }
    return vectors;
}

SphereKernel::SphereKernel(DensityKernel kernel, double bandwidth)
    : kernel_(kernel), bandwidth_(bandwidth), of_chord_(chord_kernel(kernel, bandwidth)) {}

double SphereKernel::log_value(double angle) const { return log_profile(kernel_, angle / bandwidth_); }

void SphereKernel::correct_antipodes(const Context::Impl& context, MatrixView targets, MatrixView sources,
                                     std::span<const double> weights, std::span<const Index> left_out,
                                     std::span<double> logs) const {
    const double log_at_rim = log_value(rim);
    if (log_at_rim == -infinity) return;
    // Above this, a sum would keep its digits even if all the weight lay in the cap.
    const double negligible = log_at_rim + std::log(std::accumulate(weights.begin(), weights.end(), 0.0) * 1e13);
    // By the triangle inequality, a target near this pivot has no source in its cap.
    const Point pivot = point_at(sources, 0);
    double least_cosine = 1;
    for (Index i = 0; i < sources.rows(); ++i) least_cosine = std::min(least_cosine, dot(pivot, point_at(sources, i)));
    const double safe_angle = rim - std::acos(std::max(least_cosine, -1.0));

    const auto correct = [&](Index j) {
        const Point target = point_at(targets, j);
        if (logs[j] > negligible || angle_between(target, pivot) < safe_angle) return;
        const auto log_term = [&](Index i) { return log_value(angle_between(target, point_at(sources, i))); };
        double excess = 0;
        for (Index i = 0; i < sources.rows(); ++i) {
            if (dot(target, point_at(sources, i)) < std::cos(rim))
                excess += weights[i] * (1 - std::exp(log_term(i) - log_at_rim));
        }
        const double fraction = std::exp(std::log(std::max(excess, 0.0)) + log_at_rim - logs[j]);
        const Index omitted = left_out.empty() ? -1 : left_out[j];
        // Where the subtraction would cancel, the sum is made afresh.
        logs[j] = fraction < 0.5
                      ? logs[j] + std::log1p(-fraction)
                      : log_sum(
                            sources.rows(),
                            [&](Index i) { return i == omitted ? -infinity : std::log(weights[i]) + log_term(i); });
    };
    const int threads = context.backend_for({0, {}})->threads();
    constexpr Index pairs_between_polls = 1 << 22;
    const Index step = threads * divide_up(pairs_between_polls, sources.rows());
    for (Index first = 0; first < targets.rows(); first += step) {
        parallel_ranges(threads, piece_at(first, step, targets.rows()).count, rows_per_task(sources.rows()),
                        [&](Range rows) {
                            for (Index j = rows.first; j < rows.end(); ++j) correct(first + j);
                        });
        context.poll();
    }
}

// Its density is in proportion to k(θ) sin θ. Rejection starts from the plane's, k(θ) θ, or for a wide kernel from sin
// θ.
double SphereKernel::random_angle(std::mt19937_64& random) const {
    std::uniform_real_distribution<double> uniform;
    while (bandwidth_ < 1) {
        const double angle = bandwidth_ * random_radius(kernel_, 2, random);
        if (angle <= pi && uniform(random) * angle <= std::sin(angle)) return angle;
    }
    while (true) {
        const double angle = std::acos(1 - 2 * uniform(random));
        if (uniform(random) < std::exp(log_value(angle))) return angle;
    }
}

std::array<double, 2> SphereKernel::random_place(double latitude, double longitude, std::mt19937_64& random) const {
    const double angle = random_angle(random);
    const double bearing = std::uniform_real_distribution<double>(0, 2 * pi)(random);
    const double north = std::sin(angle) * std::cos(bearing);
    const double east = std::sin(angle) * std::sin(bearing);
    const double outward = std::cos(angle) * std::cos(latitude) - north * std::sin(latitude);
    const double up = std::cos(angle) * std::sin(latitude) + north * std::cos(latitude);
    return {std::atan2(up, std::hypot(outward, east)), std::remainder(longitude + std::atan2(east, outward), 2 * pi)};
}

}  // namespace mercer
