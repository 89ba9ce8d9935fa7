#include "models/density/outlier_threshold.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/checks.hpp"
#include "core/communicator.hpp"
#include "core/context_impl.hpp"
#include "core/numeric.hpp"
#include "models/density/density_kernel.hpp"
#include "models/density/density_model.hpp"

namespace mercer {
namespace {

/// They add up to 1.
std::vector<double> unit_weights(const KernelDensityParts& parts) {
    std::vector<double> weights = parts.weights;
    weights.resize(parts.points.rows(), 1);
    const double largest = std::ranges::max(weights);
    for (double& weight : weights) weight /= largest;
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight /= total;
    return weights;
}

/// Turns the log-densities at some training rows j into log (Σ_{i ≠ j} w_i k_ij / (V Σ_{i ≠ j} w_i)).
void leave_out(const Context& context, const KernelDensityModel& model, std::span<const Index> rows,
               std::span<double> logs) {
    const KernelDensityParts& parts = model.parts();
    const std::vector<double> weights = unit_weights(parts);
    const double log_peak = parts.log_offset - log_volume(parts.kernel, parts.bandwidth, parts.points.cols());
    // Where taking the row's own term away would leave too few digits.
    std::vector<Index> isolated;
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < rows.size(); ++i) {
        const double self_fraction = weights[rows[i]] * std::exp(log_peak - logs[i]);
        if (self_fraction < 0.5) {
            logs[i] += std::log1p(-self_fraction);
        } else {
            isolated.push_back(rows[i]);
            places.push_back(i);
        }
    }
    const std::vector<double> sums = left_out_log_sums(context, model, weights, isolated);
    for (std::size_t i = 0; i < sums.size(); ++i) logs[places[i]] = log_peak + sums[i];
    for (std::size_t i = 0; i < rows.size(); ++i) logs[i] -= std::log(std::max(1 - weights[rows[i]], 1e-16));
}

/// For each row of `x`, a row of `points` that equals it in their precision, or -1. Both are on the host.
std::vector<Index> equal_rows(MatrixView points, MatrixView x) {
    const auto compare = [&](MatrixView a, Index i, Index j) {
        for (Index k = 0; k < points.cols(); ++k) {
            const double value = points.dtype() == DType::float32 ? static_cast<float>(a(i, k)) : a(i, k);
            if (value != points(j, k)) return value < points(j, k) ? -1 : 1;
        }
        return 0;
    };
    std::vector<Index> order = numbers_in({0, points.rows()});
    std::ranges::stable_sort(order, [&](Index i, Index j) { return compare(points, i, j) < 0; });
    std::vector<Index> found(x.rows());
    for (Index i = 0; i < x.rows(); ++i) {
        const auto next = std::ranges::partition_point(order, [&](Index j) { return compare(x, i, j) > 0; });
        found[i] = next != order.end() && compare(x, i, *next) == 0 ? *next : -1;
    }
    return found;
}

}  // namespace

double outlier_threshold(const Context& context, const KernelDensityModel& model, double contamination) {
    const Communicator& ranks = *context.impl().communicator;
    const MatrixView points = model.parts().points;
    const Index count = points.rows();
    require(count > 1, "contamination needs at least two rows");

    const Range share = ranks.share_of(count);
    const Matrix with_own = predict(context, model, points.row_range(share.first, share.count));
    std::vector<double> logs(share.count);
    for (Index i = 0; i < share.count; ++i) logs[i] = with_own(i, 0);
    leave_out(context, model, numbers_in(share), logs);
    logs = ranks.gather(logs);

    const std::vector<double> weights = unit_weights(model.parts());
    std::vector<Index> order = numbers_in({0, count});
    std::ranges::stable_sort(order, {}, [&](Index row) { return logs[row]; });

    // The first row past that much weight. Beyond the reach of a compact kernel, every row has the density 0.
    double below = 0;
    auto row = order.begin();
    for (; row + 1 != order.end() && (logs[*row] == -infinity || below + weights[*row] <= contamination * (1 + 1e-9));
         ++row)
        below += weights[*row];
    require(
        logs[*row] > -infinity && below <= 2 * contamination + 1.0 / static_cast<double>(count),
        "{:.0f}% of the rows have no other within the kernel's reach, so as many new rows would be outliers; widen the "
        "bandwidth, or take the Gaussian kernel",
        100 * below);
    constexpr double rounding = 2e-5;  // So that this row stays above it, however its density is computed.
    return logs[*row] - rounding;
}

std::vector<bool> outliers_among(const Context& context, const KernelDensityModel& model, MatrixView x,
                                 MatrixView log_densities) {
    const std::vector<Index> equal = equal_rows(model.parts().points, x);
    std::vector<Index> rows;
    std::vector<double> left_out;
    for (Index i = 0; i < x.rows(); ++i) {
        if (equal[i] < 0) continue;
        rows.push_back(equal[i]);
        left_out.push_back(log_densities(i, 0));
    }
    if (!rows.empty()) leave_out(context, model, rows, left_out);

    const double threshold = model.parts().outlier_threshold.value_or(-infinity);
    std::vector<bool> flags(x.rows());
    for (Index i = 0, next = 0; i < x.rows(); ++i)
        flags[i] = (equal[i] < 0 ? log_densities(i, 0) : left_out[next++]) < threshold;
    return flags;
}

}  // namespace mercer
