#include "models/density/density_kernel.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/checks.hpp"
#include "kernels/kernel_families.hpp"
#include "kernels/kernel_impl.hpp"

namespace mercer {
namespace {

using std::numbers::pi;

struct Description {
    std::string_view name;
    Family family;
    double nu = 1.5;
};

/// In the order of `DensityKernel`.
constexpr std::array<Description, 8> descriptions = {{{"gaussian", Family::gaussian},
                                                      {"tophat", Family::tophat},
                                                      {"epanechnikov", Family::epanechnikov},
                                                      {"exponential", Family::matern, 0.5},
                                                      {"linear", Family::cone},
                                                      {"cosine", Family::cosine},
                                                      {"matern", Family::matern, 1.5},
                                                      {"matern(nu=2.5)", Family::matern, 2.5}}};

const Description& description_of(DensityKernel kernel) { return descriptions.at(static_cast<std::size_t>(kernel)); }

/// In t = √(2 nu) r, a Matérn kernel is (1 + t + t²/3) e^-t or the start of that. So t^(a-1) times it is a mixture of
/// gamma densities of shapes a, a + 1 and a + 2. These are their integrals, over Γ(a).
std::array<double, 3> gamma_mixture(double nu, double a) { return {1, nu > 1 ? a : 0, nu > 2 ? a * (a + 1) / 3 : 0}; }

/// ∫ r^(a-1) cos(πr/2) dr over [0, 1], by the series of sin(π(1 - r)/2), whose terms are beta integrals and do not
/// cancel.
double cosine_moment(double a) {
    double sum = 0;
    double term = pi / 2 / (a * (a + 1));
    for (int k = 1; k <= 12; ++k) {
        sum += term;
        term *= -pi * pi / 4 / ((a + 2 * k) * (a + 2 * k + 1));
    }
    return sum;
}

/// log ∫ r^(a-1) k(r) dr, from 0 on.
double log_moment(DensityKernel kernel, double a) {
    using enum DensityKernel;
    if (kernel == gaussian) return (a / 2 - 1) * std::numbers::ln2 + std::lgamma(a / 2);
    if (kernel == tophat) return -std::log(a);
    if (kernel == epanechnikov) return -std::log(a * (a + 2) / 2);
    if (kernel == linear) return -std::log(a * (a + 1));
    if (kernel == cosine) return std::log(cosine_moment(a));
    const double nu = description_of(kernel).nu;
    const auto [first, second, third] = gamma_mixture(nu, a);
    return std::lgamma(a) + std::log(first + second + third) - a / 2 * std::log(2 * nu);
}

}  // namespace

DensityKernel parse_density_kernel(std::string_view text) {
    auto found = std::ranges::find(descriptions, text, &Description::name);
    if (found == descriptions.end() && text.find('(') != std::string_view::npos) {
        const Kernel kernel = Kernel::parse(text);
        const BasicKernel* part = lone_part(kernel);
        require(part != nullptr && part->scale == std::vector{1.0},
                "a density takes one kernel with no scale or factor, not {}: its bandwidth sets the scale", text);
        found = std::ranges::find_if(descriptions, [&](const Description& entry) {
            return entry.family == part->family && entry.nu == part->nu;
        });
    }
    require(found != descriptions.end(),
            "a density's kernel is gaussian, tophat, epanechnikov, exponential, linear, cosine or matern, not '{}'",
            text);
    return static_cast<DensityKernel>(found - descriptions.begin());
}

std::string_view name_of(DensityKernel kernel) { return description_of(kernel).name; }

bool is_compact(DensityKernel kernel) {
    return kernel != DensityKernel::gaussian && description_of(kernel).family != Family::matern;
}

Kernel peaked_kernel(DensityKernel kernel, std::vector<double> bandwidth) {
    const Description& description = description_of(kernel);
    return Kernel::Impl::unchecked({.family = description.family, .scale = std::move(bandwidth), .nu = description.nu});
}

double log_profile(DensityKernel kernel, double r) {
    using enum DensityKernel;
    if (kernel == gaussian) return -r * r / 2;
    if (is_compact(kernel) && r >= 1) return -infinity;
    if (kernel == tophat) return 0;
    if (kernel == epanechnikov) return std::log1p(-r * r);
    if (kernel == linear) return std::log1p(-r);
    if (kernel == cosine) return std::log(std::cos(pi / 2 * r));
    const double nu = description_of(kernel).nu;
    const double t = std::sqrt(2 * nu) * r;
    return std::log1p((nu > 1 ? t : 0) + (nu > 2 ? t * t / 3 : 0)) - t;
}

double log_volume(DensityKernel kernel, std::span<const double> bandwidth, Index dims) {
    const auto d = static_cast<double>(dims);
    // The unit sphere has the area 2 π^(d/2) / Γ(d/2).
    double sum = std::numbers::ln2 + d / 2 * std::log(pi) - std::lgamma(d / 2) + log_moment(kernel, d);
    for (const double width : bandwidth) sum += std::log(width) * (bandwidth.size() == 1 ? d : 1);
    return sum;
}

double axis_deviation(DensityKernel kernel, Index features) {
    if (kernel == DensityKernel::gaussian) return 1;
    const auto d = static_cast<double>(features);
    return std::sqrt(std::exp(log_moment(kernel, d + 2) - log_moment(kernel, d)) / d);
}

double random_radius(DensityKernel kernel, Index dims, std::mt19937_64& random) {
    using enum DensityKernel;
    const auto d = static_cast<double>(dims);
    const auto uniform = [&] { return std::uniform_real_distribution<double>()(random); };
    const auto gamma = [&](double shape) { return std::gamma_distribution<double>(shape)(random); };
    // With a density in proportion to x^(a-1) (1 - x).
    const auto beta = [&](double a) {
        const double first = std::pow(uniform(), 1 / a);
        return first * std::pow(uniform(), 1 / (a + 1));
    };

    if (kernel == gaussian) return std::sqrt(2 * gamma(d / 2));
    if (kernel == tophat) return std::pow(uniform(), 1 / d);
    if (kernel == epanechnikov) return std::sqrt(beta(d / 2));
    if (kernel == linear) return beta(d);
    if (kernel == cosine) {
        // π (1 - r) / 2 lies above the cosine, so a draw from the linear kernel is kept at least 2 times in π.
        double r = beta(d);
        while (uniform() * pi / 2 * (1 - r) > std::cos(pi / 2 * r)) r = beta(d);
        return r;
    }
    const double nu = description_of(kernel).nu;
    const auto [first, second, third] = gamma_mixture(nu, d);
    const double pick = uniform() * (first + second + third);
    return gamma(d + (pick >= first ? 1 : 0) + (pick >= first + second ? 1 : 0)) / std::sqrt(2 * nu);
}

}  // namespace mercer
