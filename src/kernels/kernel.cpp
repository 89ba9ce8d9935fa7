// The algebra of kernels: each is kept as a sum of products.

#include "mercer/kernel.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "kernels/kernel_impl.hpp"

namespace mercer {
namespace {

/// Products of sums multiply out, so a short expression could otherwise ask for millions of terms.
constexpr std::size_t most_terms = 1024;
constexpr std::size_t most_parts = 1024;

void require_factor(double factor) {
    require(factor > 0 && std::isfinite(factor), "a kernel's factor must be positive and finite, not {}", factor);
}

void require_few_terms(std::size_t count) {
    require(count <= most_terms, "this kernel has {} terms, and the limit is {}", count, most_terms);
}

KernelTerm product_of(const KernelTerm& left, const KernelTerm& right) {
    KernelTerm term = left.family() == Family::constant ? right : left;
    require_factor(term.factor = left.factor * right.factor);
    if (left.family() != Family::constant && right.family() != Family::constant) {
        term.parts.insert(term.parts.end(), right.parts.begin(), right.parts.end());
    }
    require(term.parts.size() <= most_parts, "this kernel multiplies over {} others", most_parts);
    return term;
}

}  // namespace

Kernel::Kernel(Impl impl) : impl_(std::make_shared<const Impl>(std::move(impl))) {}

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
    require_few_terms(a.impl().terms.size() * b.impl().terms.size());
    Kernel::Impl product;
    for (const KernelTerm& left : a.impl().terms) {
        for (const KernelTerm& right : b.impl().terms) product.terms.push_back(product_of(left, right));
    }
    return Kernel(std::move(product));
}

Kernel Kernel::pow(int exponent) const {
    constexpr int highest = 64;
    require(exponent >= 0 && exponent <= highest, "a kernel's exponent must be from 0 to {}, not {}", highest,
            exponent);
    Kernel power = constant();
    for (int i = 0; i < exponent; ++i) power = power * *this;
    return power;
}

std::vector<std::vector<Index>> fused_parts(const KernelTerm& term) {
    const auto group_of = [&](Index part) {
        const Family family = term.parts[part].family;
        return family == Family::gaussian || family == Family::periodic ? -1 : family == Family::linear ? -2 : part;
    };
    std::vector<std::vector<Index>> groups;
    for (Index part = 0; part < std::ssize(term.parts); ++part) {
        const auto same =
            std::ranges::find(groups, group_of(part), [&](const auto& group) { return group_of(group[0]); });
        (same == groups.end() ? groups.emplace_back() : *same).push_back(part);
    }
    return groups;
}

Factors::Factors(const Kernel& kernel) {
    for (const KernelTerm& term : kernel.impl().terms) {
        Range& run = terms.emplace_back(Range{std::ssize(all), 0});
        for (const std::vector<Index>& group : fused_parts(term)) {
            KernelTerm& factor = all.emplace_back(KernelTerm{run.count++ == 0 ? term.factor : 1, {}});
            for (const Index part : group) factor.parts.push_back(term.parts[part]);
            if (factor.family() == Family::linear && group.size() > 1) {
                factor.parts = {{.family = Family::polynomial, .degree = static_cast<int>(group.size())}};
            }
        }
    }
}

}  // namespace mercer
