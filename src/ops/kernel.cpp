#include "mercer/kernel.hpp"

#include <cmath>

#include "core/checks.hpp"
#include "ops/kernel_impl.hpp"

namespace mercer {
namespace {

void require_finite(double gamma, double coef0) {
    require(std::isfinite(gamma), "gamma must be finite, not {}", gamma);
    require(std::isfinite(coef0), "coef0 must be finite, not {}", coef0);
}

}  // namespace

Kernel::Kernel(const Impl& impl) : impl_(std::make_shared<const Impl>(impl)) {}

Kernel Kernel::gaussian(double scale) {
    require(scale > 0, "a kernel's scale must be positive, not {}", scale);
    return Kernel({.family = Family::gaussian, .scale = scale});
}

Kernel Kernel::rbf(double gamma) {
    require(gamma >= 0 && std::isfinite(gamma), "gamma must be finite and not negative, not {}", gamma);
    return gaussian(std::sqrt(0.5 / std::abs(gamma)));
}

Kernel Kernel::linear() { return Kernel({.family = Family::linear}); }

Kernel Kernel::polynomial(int degree, double gamma, double coef0) {
    require(degree >= 0, "degree must not be negative, not {}", degree);
    require_finite(gamma, coef0);
    return Kernel({.family = Family::polynomial, .degree = degree, .gamma = gamma, .coef0 = coef0});
}

Kernel Kernel::sigmoid(double gamma, double coef0) {
    require_finite(gamma, coef0);
    return Kernel({.family = Family::sigmoid, .gamma = gamma, .coef0 = coef0});
}

}  // namespace mercer
