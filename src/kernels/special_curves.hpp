#pragma once

#include <memory>

#include "kernels/tabulated_curve.hpp"

// Curves that have no fast closed form. A table takes milliseconds to make, so the last few are remembered.

namespace mercer {

std::shared_ptr<const TabulatedCurve> matern_curve(double nu);
std::shared_ptr<const TabulatedCurve> rational_quadratic_curve(double alpha);

}  // namespace mercer
