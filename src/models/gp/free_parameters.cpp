#include "models/gp/free_parameters.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/checks.hpp"

namespace mercer {

using Role = FreeParameter::Role;

constexpr std::array named_roles = {Role::factor, Role::scale, Role::period, Role::alpha, Role::gamma, Role::noise};

std::vector<Role> roles_of(const BasicKernel& part) {
    if (part.family == Family::periodic) return {Role::scale, Role::period};
    if (part.family == Family::rational_quadratic) return {Role::scale, Role::alpha};
    if (part.family == Family::chi2) return {Role::gamma};
    return part.family < Family::periodic ? std::vector{Role::scale} : std::vector<Role>();
}

std::span<double> values_of(BasicKernel& part, Role role) {
    if (role == Role::alpha || role == Role::gamma) return {role == Role::alpha ? &part.alpha : &part.gamma, 1};
    return role == Role::scale ? part.scale : part.period;
}

Covariance Covariance::moved(std::span<const FreeParameter> parameters, std::span<const double> logs) const {
    Kernel::Impl changed = kernel.impl();
    double new_noise = noise;
    for (std::size_t p = 0; p < parameters.size(); ++p) {
        const FreeParameter& parameter = parameters[p];
        const double ratio = std::pow(std::exp(logs[p]) / parameter.value, parameter.power);
        if (parameter.role == Role::noise) new_noise *= ratio;
        for (const FreeParameter::Place place : parameter.places) {
            KernelTerm& term = changed.terms.at(place.term);
            if (parameter.role == Role::factor) {
                term.factor *= ratio;
                continue;
            }
            const std::span<double> values = values_of(term.parts.at(place.part), parameter.role);
            require(parameter.feature < std::ssize(values), "the kernel has no parameter for feature {}",
                    parameter.feature);
            values[std::max<Index>(parameter.feature, 0)] *= ratio;
        }
    }
    return {kernel_of(changed.terms), new_noise};
}

Kernel kernel_of(std::span<const KernelTerm> terms) {
    std::optional<Kernel> sum;
    for (const KernelTerm& term : terms) {
        Kernel product = term.factor * Kernel::Impl::unchecked(term.parts.front());
        for (const BasicKernel& part : std::span(term.parts).subspan(1))
            product = product * Kernel::Impl::unchecked(part);
        sum = sum ? *sum + product : product;
    }
    if (!sum) throw InvalidArgument("a kernel needs at least one term");
    return *sum;
}

Role role_named(std::string_view name) {
    const auto* const found = std::ranges::find(role_names, name);
    require(found != role_names.end(), "a kernel has no parameter '{}' to learn", name);
    return named_roles.at(found - role_names.begin());
}

std::vector<FreeParameter> free_values(Role role, const std::string& name, std::span<const double> values,
                                       std::span<const Bounds> bounds, FreeParameter::Place place) {
    require(bounds.size() <= 1 || bounds.size() == values.size(), "{} has {} values and {} pairs of bounds", name,
            values.size(), bounds.size());
    std::vector<FreeParameter> parameters;
    for (std::size_t k = 0; k < values.size(); ++k) {
        if (std::isinf(values[k])) continue;
        const auto [lower, upper] = bounds.empty()
                                        ? Bounds{1e-5 * std::min(values[k], 1.0), 1e5 * std::max(values[k], 1.0)}
                                        : bounds[std::min(k, bounds.size() - 1)];
        require(lower >= 0 && lower <= upper && upper > 0,
                "the bounds of {} must be a positive pair (lower, upper), not ({}, {})", name, lower, upper);
        parameters.push_back({role,
                              values[k],
                              std::max(lower, 1e-100),
                              upper,
                              {place},
                              values.size() == 1 ? FreeParameter::all_features : static_cast<Index>(k),
                              1,
                              name});
    }
    return parameters;
}

std::vector<FreeParameter> free_parameters(const GaussianProcessOptions& options) {
    std::vector<FreeParameter> parameters;
    const auto add = [&](Role role, std::span<const double> values, FreeParameter::Place place) {
        const std::string name(role_names.at(std::ranges::find(named_roles, role) - named_roles.begin()));
        if (!options.learn_kernel || std::ranges::count(options.fixed, name) > 0) return;
        const auto given = options.bounds.find(name);
        const std::span<const Bounds> bounds =
            given == options.bounds.end() ? std::span<const Bounds>() : std::span(&given->second, 1);
        std::ranges::move(free_values(role, "the kernel's " + name, values, bounds, place),
                          std::back_inserter(parameters));
    };
    std::vector<KernelTerm> terms = options.kernel.impl().terms;
    for (Index t = 0; t < std::ssize(terms); ++t) {
        add(Role::factor, {&terms[t].factor, 1}, {t, 0});
        for (Index p = 0; p < std::ssize(terms[t].parts); ++p) {
            for (const Role role : roles_of(terms[t].parts[p])) add(role, values_of(terms[t].parts[p], role), {t, p});
        }
    }
    return parameters;
}

}  // namespace mercer
