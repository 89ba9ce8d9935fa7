#include "estimators/learnable_kernel.hpp"

#include <algorithm>

namespace mercer::estimators {
namespace {

using Place = FreeParameter::Place;

Index count_terms(const LearnableKernel& operand) {
    return operand.kernel ? std::ssize(operand.kernel->impl().terms) : 0;
}

void sort_places(FreeParameter& parameter) {
    std::ranges::sort(parameter.places, {}, [](Place place) { return std::pair(place.term, place.part); });
}

}  // namespace

void LearnableKernel::learn(std::string_view role, const std::string& name, std::span<const double> values,
                            std::span<const Bounds> bounds, double power) {
    const auto chosen = role_named(role);
    for (FreeParameter& parameter : free_values(chosen, name, values, bounds, {})) {
        parameter.power = power;
        if (chosen == FreeParameter::Role::noise) parameter.places.clear();
        parameters.push_back(std::move(parameter));
    }
}

LearnableKernel operator+(const LearnableKernel& a, const LearnableKernel& b) {
    if (a.noise && b.noise) throw ParameterError("the kernel must have at most one WhiteKernel");
    LearnableKernel sum{a.kernel ? a.kernel : b.kernel, a.noise ? a.noise : b.noise, a.parameters};
    if (a.kernel && b.kernel) sum.kernel = *a.kernel + *b.kernel;
    for (const FreeParameter& parameter : b.parameters) {
        for (Place& place : sum.parameters.emplace_back(parameter).places) place.term += count_terms(a);
    }
    return sum;
}

// Term i of a times term j of b is term i × (the terms of b) + j, in which the parts of a come first.
LearnableKernel operator*(const LearnableKernel& a, const LearnableKernel& b) {
    if (a.noise || b.noise || !a.kernel || !b.kernel)
        throw ParameterError("a WhiteKernel can be added to the kernel, but not multiplied");
    LearnableKernel product{*a.kernel * *b.kernel};
    const Index columns = count_terms(b);
    for (const FreeParameter& parameter : a.parameters) {
        FreeParameter& spread = product.parameters.emplace_back(parameter);
        spread.places.clear();
        for (const Place place : parameter.places) {
            for (Index j = 0; j < columns; ++j) spread.places.push_back({place.term * columns + j, place.part});
        }
    }
    for (const FreeParameter& parameter : b.parameters) {
        FreeParameter& spread = product.parameters.emplace_back(parameter);
        spread.places.clear();
        for (Index i = 0; const KernelTerm& left : a.kernel->impl().terms) {
            const bool shifts = left.family() != Family::constant && parameter.role != FreeParameter::Role::factor;
            for (const Place place : parameter.places)
                spread.places.push_back({i * columns + place.term, place.part + (shifts ? std::ssize(left.parts) : 0)});
            ++i;
        }
    }
    std::ranges::for_each(product.parameters, sort_places);
    return product;
}

LearnableKernel LearnableKernel::pow(int exponent) const {
    if (kernel) kernel->pow(exponent);  // Checks the exponent.
    LearnableKernel power{Kernel::constant()};
    for (int i = 0; i < exponent; ++i) power = power * *this;
    // The copies share their parameters.
    std::vector<FreeParameter> shared = parameters;
    for (FreeParameter& parameter : shared) parameter.places.clear();
    for (std::size_t p = 0; p < power.parameters.size(); ++p)
        std::ranges::copy(power.parameters[p].places, std::back_inserter(shared[p % shared.size()].places));
    std::ranges::for_each(shared, sort_places);
    power.parameters = std::move(shared);
    return power;
}

}  // namespace mercer::estimators
