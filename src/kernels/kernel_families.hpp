#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/kernel_impl.hpp"
#include "math/kernel_profile.hpp"

namespace mercer {

/// A kernel as a profile on coordinates in units of its scale, and the table that the profile points to.
struct UnitProfile {
    Profile profile;
    std::shared_ptr<const TabulatedProfile> table = {};
};

/// What is particular to one family of kernels.
struct FamilyRow {
    /// One list of numbers for each parameter.
    using Arguments = std::vector<std::vector<double>>;

    Family family;
    UnitProfile (*profile)(const BasicKernel& kernel);
    std::string_view name = {};
    std::vector<std::string_view> parameters = {};
    Kernel (*make)(const Arguments& arguments) = nullptr;
};

/// Those that have a name.
std::span<const FamilyRow> named_families();
const FamilyRow& row_of(Family family);

/// A parameter by its name. Those of `BasicKernel{}` are the defaults.
std::vector<double> parameter_of(const BasicKernel& kernel, std::string_view name);

/// The kernel of this name, from all its parameters in order.
Kernel named_kernel(std::string_view name, const FamilyRow::Arguments& arguments);

Kernel radial_kernel(TabulatedProfile table, const PerFeature& scale);

/// The named kernel that is the whole of `kernel`, or null for a sum, a product or a multiple.
inline const BasicKernel* lone_part(const Kernel& kernel) {
    const std::vector<KernelTerm>& terms = kernel.impl().terms;
    return terms.size() == 1 && terms[0].parts.size() == 1 && terms[0].factor == 1 ? terms[0].parts.data() : nullptr;
}

}  // namespace mercer
