#pragma once

#include <random>
#include <span>
#include <string_view>
#include <vector>

#include "mercer/density.hpp"

namespace mercer {

/// One of scikit-learn's names, or an expression with no scale, such as "matern(nu=2.5)".
DensityKernel parse_density_kernel(std::string_view text);
/// What `parse_density_kernel` reads back.
std::string_view name_of(DensityKernel kernel);

/// Whether the kernel is 0 beyond one bandwidth.
bool is_compact(DensityKernel kernel);

/// The kernel with a peak of 1, for sums.
Kernel peaked_kernel(DensityKernel kernel, std::vector<double> bandwidth);

/// The logarithm of its value at r bandwidths.
double log_profile(DensityKernel kernel, double r);

/// The logarithm of that kernel's integral, with one bandwidth or `dims` of them.
double log_volume(DensityKernel kernel, std::span<const double> bandwidth, Index dims);

/// The distance from the centre of a random point, at a bandwidth of 1.
double random_radius(DensityKernel kernel, Index dims, std::mt19937_64& random);

}  // namespace mercer
