#include "solvers/smo/dual_batch_planner.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <set>
#include <tuple>

#include "core/checks.hpp"
#include "ops/svm/recomputed_values.hpp"
#include "solvers/smo/dual_state.hpp"

namespace mercer {
namespace {

/// Enough to fill any device, and few enough to index a CUDA grid's second dimension.
constexpr Index most_problems_per_batch = 16384;

/// About this fraction of a problem's rows ever enters a working set.
constexpr double usual_fraction = 0.125;

/// Z-order over pairs of segments: any run of problems in it touches few segments.
bool precedes(std::array<int, 2> a, std::array<int, 2> b) {
    const int first_differs = a[0] ^ b[0];
    const int second_differs = a[1] ^ b[1];
    const bool second_decides = first_differs < second_differs && first_differs < (first_differs ^ second_differs);
    return second_decides ? a[1] < b[1] : a[0] < b[0];
}

/// A small budget gets a small working set, whose block takes a quarter of it at most. So do very long rows where
/// float64 is slow, as the block is one launch.
Index capacity_within(const Backend& backend, Index preferred, Index most_variables, const RowCosts& costs,
                      Index budget) {
    Index capacity = preferred;
    const double in_launch = 2 * backend.operations_per_slice(costs.arithmetic) / operations_per_pair(costs.dims);
    while (backend.has_slow_float64() && capacity > 1 && static_cast<double>(capacity * capacity) > in_launch)
        capacity /= 2;
    while (capacity > 1 && capacity * capacity * size_of(costs.dtype) > (budget - costs.held_bytes) / 4) capacity /= 2;
    return round_up(std::min(capacity, most_variables), DualBatch::capacity_unit);
}

/// What the budget has left beside the rows and the solver's arrays.
double room_in(Index budget, const BatchShape& shape) {
    return static_cast<double>(budget - shape.costs.held_bytes) - DualState::bytes_needed(shape);
}

/// The same for stored kernel values, which may also take no more than the cache beside their packed rows.
double room_to_store(const Backend& backend, Index budget, const BatchShape& shape) {
    BatchShape without_values = shape;
    without_values.capacity = 0;
    return std::min(room_in(budget, shape),
                    backend.smo().bytes_to_store(without_values) + static_cast<double>(backend.budget().cache));
}

bool should_store(const Backend& backend, const BatchShape& shape) {
    constexpr Index most_stored_linear = 8192;
    if (shape.costs.is_linear && shape.variables > most_stored_linear * shape.problems) return false;
    return !shape.costs.fuses_sums || backend.smo().storing_pays(shape);
}

BatchShape shape_alone(const Backend& backend, const RowCosts& costs, const DualLayout& layout, Index budget,
                       bool stored) {
    const Index capacity = capacity_within(backend, backend.smo().preferred_capacity(1, stored),
                                           std::max(layout.variables(), 1), costs, budget);
    return {costs, capacity, 1, layout.variables(), layout.distinct_rows()};
}

/// The rows must be held whole, so many of them may go beyond the working budget, up to the limit.
Index budget_for(const KernelSource& source) {
    const MemoryBudget budget = source.backend.budget();
    const RowCosts costs = source.rows.costs();
    constexpr Index solver_bytes_per_row = 256;
    Index for_rows = costs.held_bytes;
    for (const Range segment : source.segments)
        for_rows += segment.count * (2 * costs.bytes_per_chosen_row + solver_bytes_per_row);
    const Index bytes = std::min(budget.limit, std::max(budget.working, for_rows + budget.working / 2));
    if (source.rows.only_plan() != nullptr) return bytes;
    return bytes - static_cast<Index>(block_fraction * static_cast<double>(budget.working));  // Blocks in the making.
}

/// Problems that crowd a cache evict each other's support vectors in every round. So a wave holds as many as have room
/// for the usual fraction of their rows, and takes them from all the segments alike, since each segment has its own
/// cache.
void take_turns_in_cache(const Backend& backend, const BatchShape& shape, BatchPlan& plan) {
    const double rows = static_cast<double>(shape.variables) / static_cast<double>(shape.problems);
    const double each = usual_fraction * rows * rows * static_cast<double>(size_of(shape.costs.dtype));
    const auto with_room = static_cast<Index>(std::min(static_cast<double>(backend.budget().cache) / each, 1e9));
    const Index most = std::max<Index>(with_room, backend.threads());
    if (most >= plan.problems_per_wave) return;
    plan.problems_per_wave = divide_up(shape.problems, divide_up(shape.problems, most));

    std::vector<std::pair<Index, DualLayout>> all;
    all.reserve(shape.problems);
    for (Index i = 0; i < shape.problems; ++i) all.emplace_back(plan.problems[i], plan.layouts[i]);
    std::ranges::stable_sort(
        all, {}, [](const auto& entry) { return std::abs(entry.second.segments[1] - entry.second.segments[0]); });
    for (Index i = 0; i < shape.problems; ++i) std::tie(plan.problems[i], plan.layouts[i]) = all[i];
}

}  // namespace

std::optional<BatchPlan> plan_alone(const Backend& backend, const RowCosts& costs, const DualLayout& layout,
                                    Index budget, bool may_store) {
    for (const bool stored : {true, false}) {
        const BatchShape shape = shape_alone(backend, costs, layout, budget, stored);
        if (stored && !(may_store && should_store(backend, shape))) continue;
        const double least = stored ? backend.smo().bytes_to_store(shape) : RecomputedValues::bytes_needed(shape);
        const double room = stored ? room_to_store(backend, budget, shape) : room_in(budget, shape);
        if (room < least) continue;
        const Index spare = std::min(static_cast<Index>(room - least), backend.budget().cache);
        // A shrunk problem computes its values again. Where many can be stored instead, that pays only for cheap ones.
        const double stored_fraction = (static_cast<double>(spare) + least) /
                                       static_cast<double>(size_of(costs.dtype)) /
                                       std::pow(static_cast<double>(std::max<Index>(shape.rows, 1)), 2);
        Index for_shrinking = stored ? spare / 2 : spare;
        if (stored && costs.dims > cheap_dims && stored_fraction >= usual_fraction)
            for_shrinking = stored_fraction >= 1 ? 0 : spare / 5;
        return BatchPlan{.problems = {0},
                         .layouts = {layout},
                         .capacity = static_cast<int>(shape.capacity),
                         .stores_values = stored,
                         .bytes_for_values = static_cast<Index>(least) + spare - for_shrinking,
                         .bytes_for_shrinking = for_shrinking};
    }
    return std::nullopt;
}

std::unique_ptr<KernelValues> make_values(const KernelSource& source, const BatchPlan& plan) {
    if (!plan.stores_values) return std::make_unique<RecomputedValues>(source, plan.layouts.front());
    return source.backend.smo().store_values(source, plan.layouts, plan.capacity, plan.bytes_for_values);
}

DualBatchPlanner::DualBatchPlanner(const KernelSource& source, const DualProblems& problems)
    : source_(source), problems_(problems), order_(numbers_in({0, problems.count()})), budget_(budget_for(source)) {
    std::ranges::stable_sort(order_, precedes, [&](Index problem) { return problems.segments(problem); });

    for (const Index problem : order_) {
        const DualLayout layout = layout_of(problem);
        most_variables_ = std::max(most_variables_, layout.rows[0].count + layout.rows[1].count);
    }
    require(most_variables_ <= INT_MAX / 2, "a problem of {} variables is beyond the limit of {}", most_variables_,
            INT_MAX / 2);
    checks_alone_ = checks_are_cheaper_alone();
}

/// Checking a solution takes its rows × its support vectors, and one matrix would serve all the problems.
bool DualBatchPlanner::checks_are_cheaper_alone() const {
    const RowCosts costs = source_.rows.costs();
    constexpr double latency = 1e-3;  // Of a problem by itself, in slices.
    const double values_per_latency =
        latency * source_.backend.operations_per_slice(costs.arithmetic) / operations_per_pair(costs.dims);
    double values = values_per_latency * static_cast<double>(std::ssize(order_) - 1);
    for (const Index problem : order_) {
        const std::optional<Index> support = problems_.earlier_solve(problem).support;
        if (!support) return false;
        const Index rows = layout_of(problem).distinct_rows();
        values += static_cast<double>(rows * std::min(*support, rows));
    }
    double rows = 0;
    for (const Range segment : source_.segments) rows += static_cast<double>(segment.count);
    return values <= rows * rows;
}

std::optional<BatchPlan> DualBatchPlanner::next() {
    if (planned_ == order_.size()) return std::nullopt;
    if (checks_alone_) return next_alone();
    const Backend& backend = source_.backend;
    const RowCosts costs = source_.rows.costs();
    BatchShape shape{costs, capacity_within(backend, backend.smo().preferred_capacity(problems_.count(), true),
                                            most_variables_, costs, budget_)};
    BatchPlan plan{.problems = {}, .layouts = {}, .capacity = static_cast<int>(shape.capacity), .stores_values = true};
    std::set<int> segments;
    for (std::size_t i = planned_; i < order_.size() && shape.problems < most_problems_per_batch; ++i) {
        const DualLayout layout = layout_of(order_[i]);
        BatchShape larger = shape;
        larger.problems += 1;
        larger.variables += layout.variables();
        for (int side = 0; side < 2; ++side) {
            if (segments.insert(layout.segments[side]).second) larger.rows += layout.rows[side].count;
        }
        if (backend.smo().bytes_to_store(larger) > room_to_store(backend, budget_, larger)) break;
        shape = larger;
        plan.problems.push_back(order_[i]);
        plan.layouts.push_back(layout);
    }
    if (shape.problems > 1 && should_store(backend, shape)) {
        planned_ += shape.problems;
        plan.problems_per_wave = backend.smo().problems_per_wave(shape);
        plan.bytes_for_values = static_cast<Index>(room_to_store(backend, budget_, shape));
        if (backend.space().is_host()) take_turns_in_cache(backend, shape, plan);
        return plan;
    }
    return next_alone();
}

BatchPlan DualBatchPlanner::next_alone() {
    const Backend& backend = source_.backend;
    const RowCosts costs = source_.rows.costs();
    const DualLayout layout = layout_of(order_[planned_]);
    const bool is_check = problems_.earlier_solve(order_[planned_]).support.has_value();
    std::optional<BatchPlan> alone = plan_alone(backend, costs, layout, budget_, !is_check);
    if (!alone && is_check) alone = plan_alone(backend, costs, layout, budget_);
    if (!alone) {
        // Half as much again leaves room for the larger working set that a larger budget brings.
        const BatchShape shape = shape_alone(backend, costs, layout, budget_, false);
        const double needed = DualState::bytes_needed(shape) + RecomputedValues::bytes_needed(shape);
        throw OutOfMemory(
            fmt::format("training on {} needs about {}, and may use {}; raise max_memory or use fewer rows",
                        backend.name(), readable_size(1.5 * (static_cast<double>(costs.held_bytes) + needed)),
                        readable_size(backend.budget().limit)));
    }
    alone->problems = {order_[planned_++]};
    return std::move(*alone);
}

DualLayout DualBatchPlanner::layout_of(Index problem) const {
    const std::array<int, 2> segments = problems_.segments(problem);
    return {0, segments, {source_.segments[segments[0]], source_.segments[segments[1]]}};
}

}  // namespace mercer
