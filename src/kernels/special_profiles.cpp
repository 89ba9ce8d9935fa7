#include "kernels/special_profiles.hpp"

#include <cmath>
#include <map>
#include <mutex>
#include <numbers>

namespace mercer {
namespace {

/// e^v - 1 - v, without cancellation.
double excess(double v, double power) {
    if (std::abs(v) > 0.25) return power - 1 - v;
    double series = 1;
    for (int n = 13; n > 2; --n) series = 1 + series * v / n;
    return series * v * v / 2;
}

/// ∫ exp(-g (e^v - 1 - v) - b (e^-v - 1 + v)) dv by the trapezoid rule, which converges geometrically here.
double about_the_peak(double g, double b) {
    constexpr double negligible = 40;
    const double step = 1 / std::sqrt(2 * (g + b) + 20);
    double sum = 1;
    for (const double direction : {step, -step}) {
        double depth = 0;
        for (int node = 1; depth < negligible; ++node) {
            const double v = node * direction;
            const double power = std::exp(v);
            depth = g * excess(v, power) + b * excess(-v, 1 / power);
            sum += std::exp(-depth);
        }
    }
    return sum * step;
}

/// Matérn's profile is a mixture of Gaussians, ∫ exp(ν u - e^u - z e^-u) du / Γ(ν) with z = ν r² / 2. Unlike the Bessel
/// function in its usual form, this neither overflows nor underflows. The integrand peaks at e^u = ν + b.
TabulatedProfile matern_table(double nu) {
    const double at_zero = nu < 1 ? std::tgamma(nu) * std::exp(nu * (1 - std::log(nu))) : about_the_peak(nu, 0);
    return TabulatedProfile::of_logarithm([=](double t) {
        const double b = t / (1 + std::sqrt(1 + 2 * t / nu));
        return (nu * std::log1p(b / nu) - 2 * b + std::log(about_the_peak(nu + b, b) / at_zero)) * std::numbers::log2e;
    });
}

TabulatedProfile rational_quadratic_table(double alpha) {
    return TabulatedProfile::of_logarithm(
        [=](double t) { return -alpha * std::log1p(t / 2 / alpha) * std::numbers::log2e; });
}

template <TabulatedProfile (*make)(double)>
std::shared_ptr<const TabulatedProfile> remembered(double parameter) {
    constexpr std::size_t most_kept = 16;
    static std::mutex mutex;
    static std::map<double, std::shared_ptr<const TabulatedProfile>> kept;
    const std::scoped_lock lock(mutex);
    if (const auto found = kept.find(parameter); found != kept.end()) return found->second;
    if (kept.size() == most_kept) kept.clear();
    return kept.emplace(parameter, std::make_shared<const TabulatedProfile>(make(parameter))).first->second;
}

}  // namespace

std::shared_ptr<const TabulatedProfile> tabulated_matern(double nu) { return remembered<matern_table>(nu); }

std::shared_ptr<const TabulatedProfile> tabulated_rational_quadratic(double alpha) {
    return remembered<rational_quadratic_table>(alpha);
}

}  // namespace mercer
