#include "ops/point_set.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/checks.hpp"
#include "ops/kernel_impl.hpp"

namespace mercer {
namespace {

/// A power of two, so exact, that brings `scale` within 2^±40, where squared distances neither overflow nor vanish.
double exact_stretch(double scale) {
    if (std::isinf(scale)) return 0;
    const int exponent = std::ilogb(scale);
    return std::ldexp(1.0, std::min(std::clamp(exponent, -40, 40) - exponent, 1023));
}

}  // namespace

Spread checked_spread(const Backend& backend, MatrixView points, const double* centre, const Origin& origin) {
    const Spread spread = backend.kernels().spread(points, centre);
    if (const Index bad = spread.first_bad_row; bad != Spread::no_row) {
        throw InvalidArgument(fmt::format("{} contains NaN or infinity, in the row with index {}", origin.name,
                                          origin.rows.empty() ? origin.first_row + bad : origin.rows[bad]));
    }
    return spread;
}

PointSet::PointSet(const Backend& backend, const Kernel& kernel, Matrix points, const Origin& origin)
    : kernel_(kernel), points_(std::move(points)) {
    if (is_stationary(kernel.impl().family)) {
        centre_ = DeviceArray<double>(backend, backend.kernels().column_means(points_));
    }
    spread_ = checked_spread(backend, points_, centre_.data(), origin);
}

KernelPlan PointSet::plan(const Backend& backend, MatrixView others, const Origin& origin) const {
    Spread both = spread_;
    both.include(checked_spread(backend, others, centre_.data(), origin));
    return plan_for(backend, both);
}

double PointSet::largest_value() const {
    const Kernel::Impl& kernel = kernel_.impl();
    if (kernel.family == Family::linear) return spread_.largest;
    if (kernel.family != Family::polynomial) return 1;
    return integer_power(std::abs(kernel.gamma) * spread_.largest + std::abs(kernel.coef0), kernel.degree);
}

KernelPlan PointSet::plan_for(const Backend& backend, const Spread& spread) const {
    KernelPlan plan = is_stationary(kernel_.impl().family) ? gaussian_plan(backend.kernels(), spread)
                                                           : dot_product_plan(backend.kernels(), spread);
    plan.dtype = points_.dtype();
    plan.dims = points_.cols();
    return plan;
}

KernelPlan PointSet::gaussian_plan(const KernelOps& ops, const Spread& spread) const {
    const double scale = kernel_.impl().scale;
    // A squared distance of 0 may be one that underflowed, so the smallest scales never take the fast path.
    const double reach = scale > 1e-100 ? spread.largest / scale / scale : infinity;
    KernelPlan plan;
    plan.method = ops.gaussian_method(points_.dtype(), points_.cols(), reach);
    if (plan.method == Method::differences) {
        // Subtract first and scale afterwards: rounding a coordinate would move it by more than a small scale.
        plan.stretch = exact_stretch(scale);
        const double packed_scale = plan.stretch == 0 ? 1 : scale * plan.stretch;
        plan.profile.gain = -0.5 * std::numbers::log2e / packed_scale / packed_scale;
    } else {
        plan.centre = centre_.data();
        plan.stretch = std::sqrt(std::numbers::log2e) / scale;
    }
    return plan;
}

KernelPlan PointSet::dot_product_plan(const KernelOps& ops, const Spread& spread) const {
    const Kernel::Impl& kernel = kernel_.impl();
    KernelPlan plan;
    plan.method = Method::products;
    plan.profile = {kernel.family, kernel.degree, kernel.gamma, kernel.coef0};

    // The two float16 parts hold a row to float32's precision if its norm lies between 1 and 2^15.
    // A power multiplies their error by its degree.
    constexpr int highest_split_degree = 8;
    if (!ops.can_split(points_.dtype()) || kernel.degree > highest_split_degree) return plan;
    if (!(spread_.largest > 0x1p-40 && spread_.largest < 0x1p40)) return plan;
    const double stretch = std::ldexp(1.0, 11 - std::ilogb(std::sqrt(spread_.largest)));
    if (std::sqrt(spread.largest) * stretch < 0x1p15 && std::sqrt(spread.smallest_nonzero) * stretch >= 1) {
        plan.method = Method::split_products;
        plan.stretch = stretch;
        plan.profile.gain /= stretch * stretch;
    }
    return plan;
}

}  // namespace mercer
