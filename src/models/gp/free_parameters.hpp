#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/kernel_impl.hpp"
#include "mercer/gaussian_process.hpp"

namespace mercer {

/// One positive number to learn. It may stand in several places, since products of sums are multiplied out.
struct FreeParameter {
    enum class Role : std::uint8_t { factor, scale, period, noise, alpha, gamma };
    struct Place {
        Index term = 0;
        Index part = 0;
    };
    static constexpr Index all_features = -1;

    Role role = Role::factor;
    double value = 1;
    double lower = 1e-5;
    double upper = 1e5;
    std::vector<Place> places = {};
    Index feature = all_features;
    double power = 1;       ///< What stands in each place is in proportion to value^power.
    std::string name = {};  ///< For messages.
    // These two guide the search, and are no part of a checkpoint's fingerprint.
    std::vector<double> starts = {1};  ///< Multiples of `value`. The last serves for any further start.
    bool is_tied = false;              ///< Whether this scale keeps its ratio to the parameter before it.
};

/// The noise, which is no part of a kernel, comes last.
inline constexpr std::array<std::string_view, 6> role_names = {"factor", "scale", "period", "alpha", "gamma", "noise"};

FreeParameter::Role role_named(std::string_view name);

/// One parameter for each finite value. `bounds` has a pair for all of them, one for each, or none for the default.
std::vector<FreeParameter> free_values(FreeParameter::Role role, const std::string& name,
                                       std::span<const double> values, std::span<const Bounds> bounds,
                                       FreeParameter::Place place);

/// What the likelihood depends on, beside the data.
struct Covariance {
    Kernel kernel;
    double noise = 0;

    /// The same, with each parameter moved from its `value` to e^logs[p].
    Covariance moved(std::span<const FreeParameter> parameters, std::span<const double> logs) const;
};

/// What a process can learn of a part, beside its term's factor.
std::vector<FreeParameter::Role> roles_of(const BasicKernel& part);
/// The numbers that such a role stands for.
std::span<double> values_of(BasicKernel& part, FreeParameter::Role role);

/// The sum of some terms.
Kernel kernel_of(std::span<const KernelTerm> terms);

/// The kernel's parameters that `options` leave free.
std::vector<FreeParameter> free_parameters(const GaussianProcessOptions& options);

}  // namespace mercer
