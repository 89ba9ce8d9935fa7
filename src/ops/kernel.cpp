#include "mercer/kernel.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "ops/kernel_impl.hpp"

namespace mercer {
namespace {

/// Products of sums multiply out, so a short expression could otherwise ask for millions of terms.
constexpr std::size_t most_terms = 1024;

std::vector<double> checked_scale(const PerFeature& scale) {
    require(!scale.values().empty(), "a kernel's scale must not be empty");
    for (const double value : scale.values()) require(value > 0, "a kernel's scale must be positive, not {}", value);
    return scale.values();
}

void require_finite(double gamma, double coef0) {
    require(std::isfinite(gamma), "gamma must be finite, not {}", gamma);
    require(std::isfinite(coef0), "coef0 must be finite, not {}", coef0);
}

void require_factor(double factor) {
    require(factor > 0 && std::isfinite(factor), "a kernel's factor must be positive and finite, not {}", factor);
}

void require_few_terms(std::size_t count) {
    require(count <= most_terms, "this kernel has {} terms, and the limit is {}", count, most_terms);
}

Kernel::Impl alone(BasicKernel kernel) { return {{KernelTerm{1, {std::move(kernel)}}}}; }

}  // namespace

Kernel::Kernel(Impl impl) : impl_(std::make_shared<const Impl>(std::move(impl))) {}

Kernel Kernel::gaussian(const PerFeature& scale) {
    return Kernel(alone({.family = Family::gaussian, .scale = checked_scale(scale)}));
}

Kernel Kernel::rbf(double gamma) {
    require(gamma >= 0 && std::isfinite(gamma), "gamma must be finite and not negative, not {}", gamma);
    return gaussian(std::sqrt(0.5 / std::abs(gamma)));
}

Kernel Kernel::matern(const PerFeature& scale, double nu) {
    require(nu == 0.5 || nu == 1.5 || nu == 2.5, "nu must be 0.5, 1.5 or 2.5, not {}", nu);
    return Kernel(alone({.family = Family::matern, .scale = checked_scale(scale), .nu = nu}));
}

Kernel Kernel::periodic(const PerFeature& scale, const PerFeature& period) {
    require(!period.values().empty(), "period must not be empty");
    for (const double value : period.values()) {
        require(value > 0 && std::isfinite(value), "period must be positive and finite, not {}", value);
    }
    return Kernel(alone({.family = Family::periodic, .scale = checked_scale(scale), .period = period.values()}));
}

Kernel Kernel::epanechnikov(const PerFeature& scale) {
    return Kernel(alone({.family = Family::epanechnikov, .scale = checked_scale(scale)}));
}

Kernel Kernel::tophat(const PerFeature& scale) {
    return Kernel(alone({.family = Family::tophat, .scale = checked_scale(scale)}));
}

Kernel Kernel::absdiff(double scale) {
    return Kernel(alone({.family = Family::absdiff, .scale = checked_scale(scale)}));
}

Kernel Kernel::sentropic(double scale, bool root) {
    return Kernel(alone({.family = Family::sentropic, .scale = checked_scale(scale), .root = root}));
}

Kernel Kernel::linear() { return Kernel(alone({.family = Family::linear})); }

Kernel Kernel::polynomial(int degree, double gamma, double coef0) {
    require(degree >= 0, "degree must not be negative, not {}", degree);
    require_finite(gamma, coef0);
    return Kernel(alone({.family = Family::polynomial, .degree = degree, .gamma = gamma, .coef0 = coef0}));
}

Kernel Kernel::sigmoid(double gamma, double coef0) {
    require_finite(gamma, coef0);
    return Kernel(alone({.family = Family::sigmoid, .gamma = gamma, .coef0 = coef0}));
}

Kernel operator+(const Kernel& a, const Kernel& b) {
    Kernel::Impl sum = a.impl();
    sum.terms.insert(sum.terms.end(), b.impl().terms.begin(), b.impl().terms.end());
    require_few_terms(sum.terms.size());
    return Kernel(std::move(sum));
}

Kernel operator*(double factor, const Kernel& kernel) {
    require_factor(factor);
    Kernel::Impl multiple = kernel.impl();
    for (KernelTerm& term : multiple.terms) require_factor(term.factor *= factor);
    return Kernel(std::move(multiple));
}

Kernel operator*(const Kernel& a, const Kernel& b) {
    for (const Kernel* kernel : {&a, &b}) {
        const auto multiplies = [](const KernelTerm& term) {
            return term.family() == Family::gaussian || term.family() == Family::periodic;
        };
        require(std::ranges::all_of(kernel->impl().terms, multiplies),
                "only Gaussian and periodic kernels multiply, and {} is neither", kernel->to_string());
    }
    require_few_terms(a.impl().terms.size() * b.impl().terms.size());
    Kernel::Impl product;
    for (const KernelTerm& left : a.impl().terms) {
        for (const KernelTerm& right : b.impl().terms) {
            KernelTerm& term = product.terms.emplace_back(left);
            require_factor(term.factor *= right.factor);
            term.parts.insert(term.parts.end(), right.parts.begin(), right.parts.end());
        }
    }
    return Kernel(std::move(product));
}

}  // namespace mercer
