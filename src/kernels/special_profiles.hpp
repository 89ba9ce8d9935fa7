#pragma once

#include <memory>

#include "kernels/tabulated_profile.hpp"

// Radial profiles that have no fast closed form. A table takes milliseconds to make, so the last few are remembered.

namespace mercer {

std::shared_ptr<const TabulatedProfile> tabulated_matern(double nu);
std::shared_ptr<const TabulatedProfile> tabulated_rational_quadratic(double alpha);

}  // namespace mercer
