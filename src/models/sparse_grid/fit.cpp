#include <algorithm>
#include <cmath>
#include <utility>

#include "core/checks.hpp"
#include "core/host_copy.hpp"
#include "core/random.hpp"
#include "core/retry.hpp"
#include "models/class_labels.hpp"
#include "models/input_checks.hpp"
#include "models/sparse_grid/grid.hpp"
#include "models/sparse_grid/least_squares.hpp"
#include "models/sparse_grid/model.hpp"
#include "ops/device/sharded_rows.hpp"

namespace mercer {
namespace {

void check_rows(const Communicator& ranks, MatrixView x, Index targets) {
    const Index rows = sharded_shape(ranks, x, "X").rows;
    require_rows_and_features(rows, x.cols());
    require_target_per_row(x.rows(), targets);
}

/// Also refuses a grid that is too large, before it is made.
Backends devices_for(const Context::Impl& context, MatrixView x, Index columns, const SparseGridOptions& options) {
    const double points = regular_grid_size(options.basis, x.cols(), options.level);
    require(points <= most_grid_points,
            "the {} grid of level {} in {} features has {:.15g} points, and the limit is {}: {}",
            basis_names.at(static_cast<std::size_t>(options.basis)), options.level, x.cols(), points, most_grid_points,
            options.basis == GridBasis::boundary ? "take the modified basis" : "lower the level, and refine");
    // Some hundred products, each with a subspace for every few points.
    const double per_answer =
        1000 * std::min(points, 100 * std::sqrt(points)) * static_cast<double>(1 + options.refinements);
    Backends devices =
        context.backends_for(Workload{per_answer * static_cast<double>(x.rows() * columns), x.space()}.in(x.dtype()));
    require_room_for_grid(devices, points, x.cols(), columns);
    return devices;
}

/// The rows of positive weight. If other ranks give weights and this one does not, its weights are 1.
WeightedRows weighted_rows(const Communicator& ranks, Index rows, std::span<const double> weights) {
    if (ranks.all(weights.empty())) return {};
    check_sample_weights(weights, rows);
    const auto weight = [&](Index j) { return weights.empty() ? 1 : weights[j]; };
    double largest = 0;
    for (Index j = 0; j < rows; ++j) largest = std::max(largest, weight(j));
    largest = ranks.max_of(largest);
    require(largest > 0, "every sample weight is zero");
    const bool drops_some = std::ranges::count(weights, 0.0) > 0;
    WeightedRows kept;
    for (Index j = 0; j < rows; ++j) {
        if (weight(j) == 0) continue;
        if (drops_some) kept.list.push_back(j);
        kept.scales.push_back(std::sqrt(weight(j) / largest));
    }
    kept.none = kept.scales.empty();
    return kept;
}

/// Over all the ranks. It is exact for a constant, and cannot overflow.
double weighted_mean(const Communicator& ranks, std::span<const double> values, const WeightedRows& rows) {
    struct Mean {
        double value = 0;
        double weight = 0;

        void include(const Mean& other) {
            if (other.weight > 0) value = std::lerp(value, other.value, other.weight / (weight += other.weight));
        }
    };
    const std::size_t count = rows.none ? 0 : rows.list.empty() ? values.size() : rows.list.size();
    Mean local;
    for (std::size_t j = 0; j < count; ++j) {
        local.include(
            {values[rows.list.empty() ? j : rows.list[j]], rows.scales.empty() ? 1 : std::pow(rows.scales[j], 2)});
    }
    Mean all;
    for (const Mean& other : ranks.each(local)) all.include(other);
    return all.value;
}

std::vector<FeatureRange> ranges_over_ranks(const Communicator& ranks, const Backend& backend, MatrixView x,
                                            const WeightedRows& rows) {
    if (rows.none || !rows.list.empty()) feature_ranges(backend, {x});  // A row of no weight must be finite too.
    std::vector<FeatureRange> ranges = feature_ranges(backend, rows.of(x));
    std::vector<double> ends;
    for (const FeatureRange& range : ranges) ends.insert(ends.end(), {-range.low, range.high});
    ranks.max(ends);
    for (std::size_t k = 0; k < ranges.size(); ++k) ranges[k] = {-ends[2 * k], ends[2 * k + 1]};
    return ranges;
}

/// Moves a random fraction of the rows to the result. Both parts keep their order. The choice is that of one process.
WeightedRows hold_out(const Communicator& ranks, MatrixView x, WeightedRows& rows, const SparseGridOptions& options) {
    const SelectedRows all = rows.of(x);
    const Index total = ranks.total(all.count());
    const Index first = ranks.place_of(all.count()).first;
    require(total >= 2, "early stopping needs at least 2 rows of positive weight, but there is 1 sample");
    const auto wanted = static_cast<Index>(std::ceil(options.validation_fraction * static_cast<double>(total)));
    std::vector<std::uint8_t> is_held(total);
    std::fill_n(is_held.begin(), std::min(wanted, total - 1), 1);
    RandomBits bits(ranks.each(options.seed).front());
    shuffle(std::span(is_held), bits);
    WeightedRows kept;
    WeightedRows held;
    for (Index j = 0; j < all.count(); ++j) {
        WeightedRows& part = is_held[first + j] != 0 ? held : kept;
        part.list.push_back(all.row(j));
        if (!rows.scales.empty()) part.scales.push_back(rows.scales[j]);
    }
    kept.none = kept.list.empty();
    held.none = held.list.empty();
    rows = std::move(kept);
    return held;
}

/// Each point's largest |v|, in the targets' units.
std::vector<double> surpluses_of(const GridSolution& solution, const GridTargets& targets) {
    std::vector<double> surpluses(solution.grid.size());
    for (Index i = 0; i < std::ssize(solution.coefficients); ++i) {
        double& largest = surpluses[i / targets.columns];
        largest = std::max(largest, targets.unit * std::abs(solution.coefficients[i]));
    }
    return surpluses;
}

/// Returns whether any point went.
bool coarsen(GridSolution& solution, const GridTargets& targets, double threshold) {
    const std::vector<Index> kept = points_to_keep(solution.grid, surpluses_of(solution, targets), threshold);
    if (std::ssize(kept) == solution.grid.size()) return false;
    std::vector<double> coefficients(kept.size() * targets.columns);
    copy_on_host({solution.coefficients.data(), solution.grid.size(), targets.columns}, kept,
                 {coefficients.data(), std::ssize(kept), targets.columns}, 1);
    solution = {subgrid(solution.grid, kept), std::move(coefficients)};
    return true;
}

/// `targets_for` gets the rows that are trained on.
SparseGridParts fit_parts(const Context::Impl& context, MatrixView x, Index columns,
                          const std::function<GridTargets(const WeightedRows&)>& targets_for,
                          const SparseGridOptions& options, std::span<const double> sample_weight) {
    const Communicator& ranks = *context.communicator;
    const Backends devices = devices_for(context, x, columns, options);
    WeightedRows rows = weighted_rows(ranks, x.rows(), sample_weight);
    const std::vector<FeatureRange> ranges = ranges_over_ranks(ranks, *devices.front(), x, rows);
    WeightedRows held = options.early_stopping ? hold_out(ranks, x, rows, options) : WeightedRows();
    const GridTargets targets = targets_for(rows);
    // The held-out rows serve once for each grid, so they leave the memory to the others.
    std::unique_ptr<const GridLeastSquares> validation;
    if (options.early_stopping) {
        validation =
            std::make_unique<const GridLeastSquares>(context, devices, x, std::move(held), ranges, targets, false);
    }
    const GridLeastSquares training(context, devices, x, std::move(rows), ranges, targets, true);

    SparseGridParts parts;
    const double stages = static_cast<double>(options.refinements) + (options.coarsen_threshold > 0 ? 2 : 1);
    const auto solve = [&](GridSolution& solution, double stage) {
        training.solve(options, solution,
                       [&](double fraction) { context.report("training", (stage + fraction) / stages); });
        parts.iterations += solution.steps;
    };

    GridSolution solution{regular_grid(options.basis, x.cols(), options.level)};
    GridSolution best;
    std::vector<double> errors;
    for (Index round = 0;; ++round) {
        solve(solution, static_cast<double>(round));
        if (validation) {
            errors.push_back(validation->mean_squared_error(solution));
            const Index since_best = errors.end() - 1 - std::ranges::min_element(errors);
            if (since_best == 0) best = solution;
            if (since_best == options.n_iter_no_change) break;
        }
        if (round == options.refinements) break;
        const Index before = solution.grid.size();
        refine(solution.grid, surpluses_of(solution, targets), options.refine_points);
        if (solution.grid.size() == before) break;
        require_room_for_grid(devices, static_cast<double>(solution.grid.size()), x.cols(), targets.columns);
    }
    if (validation) solution = std::move(best);
    if (options.coarsen_threshold > 0 && coarsen(solution, targets, options.coarsen_threshold))
        solve(solution, stages - 1);

    for (double& coefficient : solution.coefficients) coefficient *= targets.unit;
    parts.coefficients = Matrix(sharded_shape(ranks, x, "X").dtype, solution.grid.size(), targets.columns);
    copy_on_host({solution.coefficients.data(), solution.grid.size(), targets.columns}, {},
                 parts.coefficients.mutable_view(), 1);
    parts.grid = std::move(solution.grid);
    for (const FeatureRange& range : ranges) {
        parts.low.push_back(range.low);
        parts.high.push_back(range.high);
    }
    for (const double error : errors) parts.validation_errors.push_back(error * targets.unit * targets.unit);
    parts.residual = solution.residual;
    parts.converged = solution.converged;
    parts.device = devices.front()->name();
    return parts;
}

}  // namespace

SparseGridRegressorModel train(const Context& context, MatrixView x, std::span<const double> targets,
                               const SparseGridRegressorOptions& options, std::span<const double> sample_weight) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        check_rows(ranks, x, std::ssize(targets));
        check_sample_weights(sample_weight, x.rows());
        for (Index j = 0; j < x.rows(); ++j)
            require(std::isfinite(targets[j]), "y contains NaN or infinity, at index {}", j);
        double mean = 0;
        const auto scaled = [&](const WeightedRows& training) {
            if (options.center_y) mean = weighted_mean(ranks, targets, training);
            double unit = std::numeric_limits<double>::min();
            for (Index j = 0; j < x.rows(); ++j) {
                if (sample_weight.empty() || sample_weight[j] > 0) unit = std::max(unit, std::abs(targets[j] - mean));
            }
            unit = ranks.max_of(unit);
            require(std::isfinite(unit), "the range of y overflows; scale it down");
            return GridTargets{1, [=](Index row, Index /*column*/) { return (targets[row] - mean) / unit; }, unit};
        };
        SparseGridParts parts = fit_parts(attempt.impl(), x, 1, scaled, options, sample_weight);
        if (options.center_y) parts.intercept = mean;
        return SparseGridRegressorModel(std::move(parts));
    });
}

SparseGridClassifierModel train(const Context& context, MatrixView x, std::span<const Label> labels,
                                const SparseGridClassifierOptions& options, std::span<const double> sample_weight) {
    constexpr Index most_classes = 65535;
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        check_rows(ranks, x, std::ssize(labels));
        refuse_continuous_labels(ranks, labels);
        const std::vector<Label> classes = all_classes(ranks, labels);
        const Index count = std::ssize(classes);
        require(count >= 2 && count <= most_classes, "a classifier needs from 2 to {} classes, but y has {}",
                most_classes, count);
        const std::span positives = std::span(classes).subspan(count == 2 ? 1 : 0);
        const GridTargets signs{std::ssize(positives),
                                [&](Index row, Index column) { return labels[row] == positives[column] ? 1.0 : -1.0; }};
        SparseGridParts parts = fit_parts(
            attempt.impl(), x, signs.columns, [&](const WeightedRows&) { return GridTargets(signs); }, options,
            sample_weight);
        parts.classes = classes;
        return SparseGridClassifierModel(std::move(parts));
    });
}

}  // namespace mercer
