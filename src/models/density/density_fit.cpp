#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/host_copy.hpp"
#include "core/retry.hpp"
#include "mercer/density.hpp"
#include "models/density/bandwidth.hpp"
#include "models/density/density_model.hpp"
#include "models/density/outlier_threshold.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "ops/device/sharded_rows.hpp"
#include "ops/pairs/kernel_ops.hpp"

namespace mercer {
namespace {

/// Drops the rows of weight 0, and the weights if the rest are equal.
void apply_weights(KernelDensityParts& parts, std::span<const double> weights, int threads) {
    check_sample_weights(weights, parts.points.rows());
    std::vector<Index> rows;
    for (Index i = 0; i < std::ssize(weights); ++i) {
        if (weights[i] == 0) continue;
        rows.push_back(i);
        parts.weights.push_back(weights[i]);
    }
    require(!rows.empty(), "every sample weight is zero");
    if (std::ranges::min(parts.weights) == std::ranges::max(parts.weights)) parts.weights.clear();
    if (rows.size() < weights.size()) parts.points = rows_at(parts.points, rows, threads);
}

KernelDensityModel fit_all_rows(const Context& context, MatrixView x, const KernelDensityOptions& options,
                                std::span<const double> sample_weight) {
    const auto* rule = std::get_if<BandwidthRule>(&options.bandwidth);
    const double all_pairs = std::pow(static_cast<double>(x.rows()), 2) * operations_per_pair(x.cols());
    const double operations =
        (rule != nullptr ? rule_operations(*rule, x.rows(), x.cols()) : 0) + (options.contamination ? all_pairs : 0);
    const auto backend = context.impl().backend_for(Workload{operations, x.space()}.in(x.dtype()));

    KernelDensityParts parts;
    parts.kernel = options.kernel;
    parts.metric = options.metric;
    parts.points = host_copy(*backend, x, x.dtype(), "X");
    // The model checks its points, but too late for these. On a GPU a second pass would be a tenth of a whole job.
    if (rule != nullptr || !sample_weight.empty()) require_finite_rows(parts.points, "X");
    parts.atol = options.atol;
    parts.rtol = options.rtol;
    parts.device = backend->name();
    if (!sample_weight.empty()) apply_weights(parts, sample_weight, backend->threads());
    parts.bandwidth = rule != nullptr ? choose_bandwidth(context.impl(), backend, *rule, parts)
                                      : std::get<PerFeature>(options.bandwidth).values();
    if (options.contamination)
        parts.outlier_threshold = outlier_threshold(context, KernelDensityModel(parts), *options.contamination);
    return KernelDensityModel(std::move(parts));
}

}  // namespace

KernelDensityModel train(const Context& context, MatrixView x, const KernelDensityOptions& options,
                         std::span<const double> sample_weight) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        const PooledRows points(attempt.impl(), x, "X");
        if (ranks.is_alone()) return fit_all_rows(attempt, points, options, sample_weight);
        return fit_all_rows(attempt, points, options, all_weights(ranks, sample_weight, x.rows()));
    });
}

}  // namespace mercer
