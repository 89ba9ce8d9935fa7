#include "models/density/sheather_jones.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <optional>
#include <utility>

#include "core/checks.hpp"
#include "core/retry.hpp"
#include "core/selection.hpp"
#include "math/density_rules.hpp"
#include "models/density/column.hpp"
#include "models/density/pair_moments.hpp"
#include "models/host_rows.hpp"
#include "ops/density/density_ops.hpp"

// Sheather and Jones (1991). With φ⁽ʳ⁾ a derivative of the normal density, and sums over all i and j,
//
//     S(g) = Σ φ⁽⁴⁾((x_i - x_j) / g) / (n (n - 1) g⁵),    T(g) = -Σ φ⁽⁶⁾((x_i - x_j) / g) / (n (n - 1) g⁷),
//
// the bandwidth solves h = (2√π n S(a h^(5/7)))^(-1/5), where a = 1.357 (S(1.24 s n^(-1/7)) / T(1.23 s
// n^(-1/9)))^(1/7).

namespace mercer {
namespace {

/// The cost of one term of a sum over pairs, in multiply-adds.
constexpr double operations_per_term = 60;

bool sums_every_pair(Index rows, const SheatherJonesOptions& options) { return options.exact || rows <= 10'000; }

/// Σ over all i and j of the derivative of e^(-z²/2) of some order, at z = (x_i - x_j) / scale.
using PairSum = std::function<double(double scale, int order)>;

PairSum exact_pair_sum(const Context::Impl& context, const Backend& backend, std::span<const double> values) {
    require_room(backend, static_cast<Index>(values.size_bytes()), "an exact Sheather-Jones bandwidth");
    return [&context, &backend, on_device = DeviceArray<double>(backend, values)](double scale, int order) {
        const Index count = on_device.size();
        const Index step = rows_at_once(backend, sizeof(double), operations_per_term * static_cast<double>(count));
        double sum = static_cast<double>(count) * (order == 4 ? hermite_function<4>(0) : hermite_function<6>(0));
        for (Index first = 0; first < count; first += step) {
            sum += 2 *
                   backend.densities().hermite_sum(on_device.data(), count, piece_at(first, step, count), scale, order);
            context.poll();
        }
        return sum;
    };
}

PairSum pair_sum_by_moments(const Context::Impl& context, std::span<const double> values) {
    return [&context, values, moments = std::optional<PairMoments>()](double scale, int order) mutable {
        if (!moments || !moments->serves(scale)) moments.emplace(values, scale, [&] { context.poll(); });
        return moments->hermite_sum(scale, order);
    };
}

/// The root of a function that is positive far to the left and negative far to the right. The bracket moves out until
/// it holds one, and then closes by false position in the Illinois manner.
double falling_root(const std::function<double(double)>& f, double low, double high) {
    constexpr int most_steps = 200;
    constexpr double tolerance = 1e-10;
    double at_high = f(high);
    double at_low = f(low);
    for (int step = 0; step < most_steps && (at_low < 0 || at_high > 0); ++step) {
        if (at_high > 0) {
            low = std::exchange(high, high + 1);
            at_low = std::exchange(at_high, f(high));
        } else {
            high = std::exchange(low, low - 1);
            at_high = std::exchange(at_low, f(low));
        }
    }
    for (int step = 0, last_side = 0; step < most_steps && at_low >= 0 && at_high <= 0; ++step) {
        const double middle = std::lerp(low, high, at_low / (at_low - at_high));
        const double value = f(middle);
        if (std::abs(value) < tolerance || high - low < tolerance) return middle;
        const int side = value > 0 ? 1 : -1;
        (side > 0 ? low : high) = middle;
        (side > 0 ? at_low : at_high) = value;
        if (std::exchange(last_side, side) == side) (side > 0 ? at_high : at_low) /= 2;
    }
    throw InvalidArgument(
        "the Sheather-Jones equation has no solution for these values: choose another bandwidth rule");
}

/// Works in units of the spread s, so that no power of a scale overflows.
double solve(const PairSum& pair_sum, double n, double s) {
    const auto functional = [&](double g, int order) {
        return pair_sum(g * s, order) / (n * (n - 1) * std::sqrt(2 * std::numbers::pi) * std::pow(g, order + 1));
    };
    const double t = -functional(1.23 * std::pow(n, -1.0 / 9), 6);
    const double a = 1.357 * std::pow(functional(1.24 * std::pow(n, -1.0 / 7), 4) / t, 1.0 / 7);
    // In logarithms the equation is nearly a straight line.
    const auto excess = [&](double log_h) {
        return -std::log(2 * std::sqrt(std::numbers::pi) * n * functional(a * std::exp(log_h * 5 / 7), 4)) / 5 - log_h;
    };
    const double oversmoothed = 1.144 * std::pow(n, -0.2);
    return s * std::exp(falling_root(excess, std::log(0.1 * oversmoothed), std::log(oversmoothed)));
}

/// The smaller of the deviation and the interquartile range over 1.349, unless that is 0.
double robust_spread(const Column& column) {
    const double range = quantile(column.values, 0.75) - quantile(column.values, 0.25);
    return range > 0 ? std::min(column.deviation, range / 1.349) : column.deviation;
}

}  // namespace

std::vector<double> sheather_jones(const Context::Impl& context, const Backend& backend, MatrixView x,
                                   const SheatherJonesOptions& options) {
    require(x.rows() > 1, "a bandwidth needs at least two values, and one alone is constant");
    std::vector<double> bandwidths;
    for (Index k = 0; k < x.cols(); ++k) {
        context.report("choosing the bandwidth", static_cast<double>(k) / static_cast<double>(x.cols()));
        const Column column(x, k);
        require(column.deviation > 0, "the feature with index {} is constant, so it has no Sheather-Jones bandwidth",
                k);
        const PairSum pair_sum = sums_every_pair(x.rows(), options) ? exact_pair_sum(context, backend, column.values)
                                                                    : pair_sum_by_moments(context, column.values);
        bandwidths.push_back(joint_factor(x.rows(), x.cols()) *
                             solve(pair_sum, static_cast<double>(x.rows()), robust_spread(column)));
    }
    return bandwidths;
}

double sheather_jones_operations(Index rows, Index cols, const SheatherJonesOptions& options) {
    constexpr double usual_sums = 10;
    if (!sums_every_pair(rows, options)) return 0;
    return usual_sums * operations_per_term * static_cast<double>(cols) * std::pow(static_cast<double>(rows), 2) / 2;
}

double joint_factor(Index rows, Index cols) {
    return std::pow(static_cast<double>(rows), 1.0 / 5 - 1 / static_cast<double>(cols + 4));
}

namespace {

std::shared_ptr<const Backend> sheather_jones_backend(const Context& context, MatrixView x,
                                                      const SheatherJonesOptions& options) {
    return context.impl().backend_for({sheather_jones_operations(x.rows(), x.cols(), options), x.space()});
}

}  // namespace

std::string sheather_jones_device(const Context& context, MatrixView x, const SheatherJonesOptions& options) {
    return sheather_jones_backend(context, x, options)->name();
}

std::vector<double> sheather_jones(const Context& context, MatrixView x, const SheatherJonesOptions& options) {
    return with_retries(context, [&](const Context& attempt) {
        attempt.impl().communicator->require_alone("sheather_jones");
        const auto backend = sheather_jones_backend(attempt, x, options);
        return sheather_jones(attempt.impl(), *backend, checked_host_copy(*backend, x, x.dtype(), "x"), options);
    });
}

}  // namespace mercer
