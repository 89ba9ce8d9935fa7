#include "kernels/kernel_families.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/checks.hpp"
#include "kernels/special_profiles.hpp"

namespace mercer {
namespace {

using std::numbers::log2e;
using Arguments = FamilyRow::Arguments;

Kernel alone(const BasicKernel& kernel) { return Kernel::Impl::unchecked(kernel); }

std::vector<double> checked_scale(const PerFeature& scale) {
    require(!scale.values().empty(), "a kernel's scale must not be empty");
    for (const double value : scale.values()) require(value > 0, "a kernel's scale must be positive, not {}", value);
    return scale.values();
}

double positive(std::string_view name, double value) {
    require(value > 0 && std::isfinite(value), "{} must be positive and finite, not {}", name, value);
    return value;
}

void require_finite(double gamma, double coef0) {
    require(std::isfinite(gamma), "gamma must be finite, not {}", gamma);
    require(std::isfinite(coef0), "coef0 must be finite, not {}", coef0);
}

double single(const std::vector<double>& value) {
    require(value.size() == 1, "[{}] stands where this kernel takes a single number", fmt::join(value, ", "));
    return value.front();
}

int whole_degree(double degree) {
    require(degree == std::floor(degree) && std::abs(degree) <= INT32_MAX, "degree must be a whole number, not {}",
            degree);
    return static_cast<int>(degree);
}

bool flag(double root) {
    require(root == 0 || root == 1, "root must be true or false, not {}", root);
    return root == 1;
}

template <Metric metric, ProfileShape shape, int Log2ePower = 0>
UnitProfile plain(const BasicKernel& /*kernel*/) {
    return {{metric, shape, 0, integer_power(log2e, Log2ePower), shape == ProfileShape::step ? 1.0 : 0.0}};
}

UnitProfile tabulated(const std::shared_ptr<const TabulatedProfile>& table) { return {table->profile(), table}; }

UnitProfile gaussian_profile(const BasicKernel& /*kernel*/) {
    return {{Metric::squared, ProfileShape::gaussian, 0, log2e / 2}};
}

UnitProfile matern_profile(const BasicKernel& kernel) {
    const auto closed = [&](ProfileShape shape) {
        return UnitProfile{{Metric::squared, shape, 0, 2 * kernel.nu * log2e * log2e}};
    };
    if (kernel.nu == 0.5) return closed(ProfileShape::exponential);
    if (kernel.nu == 1.5) return closed(ProfileShape::matern32);
    if (kernel.nu == 2.5) return closed(ProfileShape::matern52);
    // From here on the profile is the Gaussian's to the last digit.
    return kernel.nu > 1e22 ? gaussian_profile(kernel) : tabulated(tabulated_matern(kernel.nu));
}

UnitProfile rational_quadratic_profile(const BasicKernel& kernel) {
    // The closed form multiplies the rounding of 1 + t by alpha.
    if (kernel.alpha > 8) return tabulated(tabulated_rational_quadratic(kernel.alpha));
    return {{Metric::squared, ProfileShape::rational, 0, 0.5 / kernel.alpha, kernel.alpha}};
}

UnitProfile sentropic_profile(const BasicKernel& kernel) {
    return kernel.root ? plain<Metric::crossed, ProfileShape::exponential, 2>(kernel)
                       : plain<Metric::crossed, ProfileShape::gaussian, 1>(kernel);
}

template <ProfileShape shape>
UnitProfile product_profile(const BasicKernel& kernel) {
    return {
        {Metric::product, shape, shape == ProfileShape::polynomial ? kernel.degree : 0, kernel.gamma, kernel.coef0}};
}

const std::vector<FamilyRow>& rows() {
    using X = const Arguments&;
    static const std::vector<FamilyRow> all = {
        {Family::gaussian, gaussian_profile, "gaussian", {"scale"}, [](X x) { return Kernel::gaussian(x[0]); }},
        {Family::matern,
         matern_profile,
         "matern",
         {"scale", "nu"},
         [](X x) { return Kernel::matern(x[0], single(x[1])); }},
        {Family::rational_quadratic,
         rational_quadratic_profile,
         "rational_quadratic",
         {"scale", "alpha"},
         [](X x) { return Kernel::rational_quadratic(x[0], single(x[1])); }},
        {Family::laplacian,
         plain<Metric::absolute, ProfileShape::gaussian, 1>,
         "laplacian",
         {"scale"},
         [](X x) { return Kernel::laplacian(x[0]); }},
        {Family::periodic,
         gaussian_profile,
         "periodic",
         {"scale", "period"},
         [](X x) { return Kernel::periodic(x[0], x[1]); }},
        {Family::epanechnikov,
         plain<Metric::squared, ProfileShape::parabola>,
         "epanechnikov",
         {"scale"},
         [](X x) { return Kernel::epanechnikov(x[0]); }},
        {Family::tophat,
         plain<Metric::squared, ProfileShape::step>,
         "tophat",
         {"scale"},
         [](X x) { return Kernel::tophat(x[0]); }},
        {Family::absdiff,
         plain<Metric::absolute, ProfileShape::exponential, 2>,
         "absdiff",
         {"scale"},
         [](X x) { return Kernel::absdiff(single(x[0])); }},
        {Family::chi2,
         plain<Metric::chi2, ProfileShape::gaussian, 1>,
         "chi2",
         {"gamma"},
         [](X x) { return Kernel::chi2(single(x[0])); }},
        {Family::sentropic,
         sentropic_profile,
         "sentropic",
         {"scale", "root"},
         [](X x) { return Kernel::sentropic(single(x[0]), flag(single(x[1]))); }},
        {Family::constant, gaussian_profile, "constant", {"value"}, [](X x) { return Kernel::constant(single(x[0])); }},
        {Family::linear,
         plain<Metric::product, ProfileShape::linear>,
         "linear",
         {},
         [](X) { return Kernel::linear(); }},
        {Family::polynomial,
         product_profile<ProfileShape::polynomial>,
         "polynomial",
         {"degree", "gamma", "coef0"},
         [](X x) { return Kernel::polynomial(whole_degree(single(x[0])), single(x[1]), single(x[2])); }},
        {Family::sigmoid,
         product_profile<ProfileShape::sigmoid>,
         "sigmoid",
         {"gamma", "coef0"},
         [](X x) { return Kernel::sigmoid(single(x[0]), single(x[1])); }},
        {Family::radial,
         [](const BasicKernel& kernel) { return tabulated(kernel.table); },
         "radial",
         {"scale", "table"},
         [](X x) {
             require(!x[1].empty(), "a radial kernel is made from a function, in Python or C++");
             return radial_kernel(TabulatedProfile::from_numbers(x[1]), x[0]);
         }},
        {Family::cone, plain<Metric::squared, ProfileShape::cone>},
        {Family::cosine, plain<Metric::squared, ProfileShape::cosine>},
    };
    return all;
}

}  // namespace

std::span<const FamilyRow> named_families() {
    return {rows().begin(), std::ranges::find(rows(), "", &FamilyRow::name)};
}

const FamilyRow& row_of(Family family) { return *std::ranges::find(rows(), family, &FamilyRow::family); }

std::vector<double> parameter_of(const BasicKernel& kernel, std::string_view name) {
    if (name == "scale") return kernel.scale;
    if (name == "period") return kernel.period;
    if (name == "nu") return {kernel.nu};
    if (name == "alpha") return {kernel.alpha};
    if (name == "root") return {kernel.root ? 1.0 : 0.0};
    if (name == "degree") return {static_cast<double>(kernel.degree)};
    if (name == "gamma") return {kernel.gamma};
    if (name == "coef0") return {kernel.coef0};
    if (name == "table") return kernel.table ? kernel.table->numbers() : std::vector<double>();
    return {1};  // A constant's value is its term's factor.
}

Kernel named_kernel(std::string_view name, const Arguments& arguments) {
    const auto row = std::ranges::find(named_families(), name, &FamilyRow::name);
    require(row != named_families().end() && row->parameters.size() == arguments.size(),
            "there is no kernel '{}' of {} parameters", name, arguments.size());
    return row->make(arguments);
}

bool BasicKernel::falls_from_one() const { return table ? table->falls_from_one() : !is_dot_product(); }

bool BasicKernel::can_be_negative() const { return table ? table->is_negative_somewhere() : is_dot_product(); }

Kernel Kernel::gaussian(const PerFeature& scale) {
    return alone({.family = Family::gaussian, .scale = checked_scale(scale)});
}

Kernel Kernel::rbf(double gamma) {
    require(gamma >= 0 && std::isfinite(gamma), "gamma must be finite and not negative, not {}", gamma);
    return gaussian(std::sqrt(0.5 / std::abs(gamma)));
}

Kernel Kernel::matern(const PerFeature& scale, double nu) {
    require(nu > 0, "nu must be positive, not {}", nu);
    return alone({.family = Family::matern, .scale = checked_scale(scale), .nu = nu});
}

Kernel Kernel::rational_quadratic(const PerFeature& scale, double alpha) {
    return alone(
        {.family = Family::rational_quadratic, .scale = checked_scale(scale), .alpha = positive("alpha", alpha)});
}

Kernel radial_kernel(TabulatedProfile table, const PerFeature& scale) {
    return alone({.family = Family::radial,
                  .scale = checked_scale(scale),
                  .table = std::make_shared<const TabulatedProfile>(std::move(table))});
}

Kernel Kernel::radial(const std::function<double(double)>& function, const PerFeature& scale) {
    const auto each = [&](std::span<const double> r, std::span<double> values) {
        std::ranges::transform(r, values.begin(), function);
    };
    return radial_kernel(TabulatedProfile::of(each), scale);
}

Kernel Kernel::laplacian(const PerFeature& scale) {
    return alone({.family = Family::laplacian, .scale = checked_scale(scale)});
}

Kernel Kernel::periodic(const PerFeature& scale, const PerFeature& period) {
    require(!period.values().empty(), "period must not be empty");
    for (const double value : period.values()) positive("period", value);
    return alone({.family = Family::periodic, .scale = checked_scale(scale), .period = period.values()});
}

Kernel Kernel::epanechnikov(const PerFeature& scale) {
    return alone({.family = Family::epanechnikov, .scale = checked_scale(scale)});
}

Kernel Kernel::tophat(const PerFeature& scale) {
    return alone({.family = Family::tophat, .scale = checked_scale(scale)});
}

Kernel Kernel::absdiff(double scale) { return alone({.family = Family::absdiff, .scale = checked_scale(scale)}); }

Kernel Kernel::chi2(double gamma) { return alone({.family = Family::chi2, .gamma = positive("gamma", gamma)}); }

Kernel Kernel::sentropic(double scale, bool root) {
    return alone({.family = Family::sentropic, .scale = checked_scale(scale), .root = root});
}

Kernel Kernel::constant(double value) {
    return positive("a constant kernel's value", value) * alone({.family = Family::constant, .scale = {infinity}});
}

Kernel Kernel::linear() { return alone({.family = Family::linear}); }

Kernel Kernel::polynomial(int degree, double gamma, double coef0) {
    require(degree >= 0, "degree must not be negative, not {}", degree);
    require_finite(gamma, coef0);
    return alone({.family = Family::polynomial, .degree = degree, .gamma = gamma, .coef0 = coef0});
}

Kernel Kernel::sigmoid(double gamma, double coef0) {
    require_finite(gamma, coef0);
    return alone({.family = Family::sigmoid, .gamma = gamma, .coef0 = coef0});
}

}  // namespace mercer
