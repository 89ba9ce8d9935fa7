#include "solvers/dual_batch_planner.hpp"

#include <algorithm>
#include <climits>
#include <numeric>
#include <set>

#include "core/checks.hpp"
#include "ops/recomputed_values.hpp"
#include "solvers/dual_state.hpp"

namespace mercer {
namespace {

/// Enough to fill any device, and few enough to index a CUDA grid's second dimension.
constexpr Index most_problems_per_batch = 16384;

/// Z-order over pairs of segments: any run of problems in it touches few segments.
bool precedes(std::array<int, 2> a, std::array<int, 2> b) {
    const int first_differs = a[0] ^ b[0];
    const int second_differs = a[1] ^ b[1];
    const bool second_decides = first_differs < second_differs && first_differs < (first_differs ^ second_differs);
    return second_decides ? a[1] < b[1] : a[0] < b[0];
}

/// A small budget gets a small working set, whose block takes a quarter of it at most.
Index capacity_within(Index preferred, Index most_variables, const RowCosts& costs, Index budget) {
    Index capacity = preferred;
    while (capacity > 1 && capacity * capacity * size_of(costs.dtype) > (budget - costs.held_bytes) / 4) capacity /= 2;
    return round_up(std::min(capacity, most_variables), DualBatch::capacity_unit);
}

/// What the budget has left beside the rows and the solver's arrays.
double room_in(Index budget, const BatchShape& shape) {
    return static_cast<double>(budget - shape.costs.held_bytes) - DualState::bytes_needed(shape);
}

bool should_store(const Backend& backend, const BatchShape& shape) {
    return !shape.costs.fuses_sums || backend.smo().storing_pays(shape);
}

BatchShape shape_alone(const Backend& backend, const RowCosts& costs, const DualLayout& layout, Index budget,
                       bool stored) {
    const Index capacity =
        capacity_within(backend.smo().preferred_capacity(1, stored), std::max(layout.variables(), 1), costs, budget);
    return {costs, capacity, 1, layout.variables(), layout.distinct_rows()};
}

}  // namespace

std::optional<BatchPlan> plan_alone(const Backend& backend, const RowCosts& costs, const DualLayout& layout,
                                    Index budget) {
    for (const bool stored : {true, false}) {
        const BatchShape shape = shape_alone(backend, costs, layout, budget, stored);
        if (stored && !should_store(backend, shape)) continue;
        const double least = stored ? backend.smo().bytes_to_store(shape) : RecomputedValues::bytes_needed(shape);
        const auto spare = static_cast<Index>(room_in(budget, shape) - least);
        if (spare < 0) continue;
        // A shrunk problem computes its values again. Where all could be stored instead, only cheap ones repay that.
        const bool all_fit =
            shape.rows <= (spare + static_cast<Index>(least)) / size_of(costs.dtype) / std::max<Index>(shape.rows, 1);
        const Index for_shrinking = !stored ? spare : costs.dims <= 64 || !all_fit ? spare / 2 : 0;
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
    : source_(source), problems_(problems), order_(problems.count()), budget_(source.backend.memory_budget()) {
    if (source.rows.only_plan() == nullptr) budget_ -= static_cast<Index>(block_share * static_cast<double>(budget_));
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, precedes, [&](Index problem) { return problems.segments(problem); });

    for (const Index problem : order_) {
        const DualLayout layout = layout_of(problem);
        most_variables_ = std::max(most_variables_, layout.rows[0].count + layout.rows[1].count);
    }
    require(most_variables_ <= INT_MAX / 2, "a problem of {} variables is beyond the limit of {}", most_variables_,
            INT_MAX / 2);
}

std::optional<BatchPlan> DualBatchPlanner::next() {
    if (planned_ == order_.size()) return std::nullopt;
    const Backend& backend = source_.backend;
    const RowCosts costs = source_.rows.costs();
    BatchShape shape{costs, capacity_within(backend.smo().preferred_capacity(problems_.count(), true), most_variables_,
                                            costs, budget_)};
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
        if (backend.smo().bytes_to_store(larger) > room_in(budget_, larger)) break;
        shape = larger;
        plan.problems.push_back(order_[i]);
        plan.layouts.push_back(layout);
    }
    if (shape.problems > 1 && should_store(backend, shape)) {
        planned_ += shape.problems;
        plan.problems_per_wave = backend.smo().problems_per_wave(shape);
        plan.bytes_for_values = static_cast<Index>(room_in(budget_, shape));
        return plan;
    }

    const DualLayout layout = layout_of(order_[planned_]);
    std::optional<BatchPlan> alone = plan_alone(backend, costs, layout, budget_);
    if (!alone) {
        // Half as much again leaves room for the larger working set that a larger budget brings.
        shape = shape_alone(backend, costs, layout, budget_, false);
        const double needed = DualState::bytes_needed(shape) + RecomputedValues::bytes_needed(shape);
        throw OutOfMemory(
            fmt::format("training on {} needs about {}, and may use {}; raise max_memory or use fewer rows",
                        backend.name(), readable_size(1.5 * (static_cast<double>(costs.held_bytes) + needed)),
                        readable_size(backend.memory_budget())));
    }
    alone->problems = {order_[planned_++]};
    return alone;
}

DualLayout DualBatchPlanner::layout_of(Index problem) const {
    const std::array<int, 2> segments = problems_.segments(problem);
    return {0, segments, {source_.segments[segments[0]], source_.segments[segments[1]]}};
}

}  // namespace mercer
