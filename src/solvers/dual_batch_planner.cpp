#include "solvers/dual_batch_planner.hpp"

#include <algorithm>
#include <climits>
#include <numeric>
#include <set>

#include "core/checks.hpp"
#include "ops/recomputed_values.hpp"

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

}  // namespace

DualBatchPlanner::DualBatchPlanner(const Backend& backend, const KernelSource& source, const DualProblems& problems)
    : backend_(backend),
      source_(source),
      problems_(problems),
      order_(problems.count()),
      points_bytes_(static_cast<double>(source.points.rows() * source.points.cols() * size_of(source.points.dtype()))),
      budget_(static_cast<double>(backend.memory_budget()) - points_bytes_) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, precedes, [&](Index problem) { return problems.segments(problem); });

    Index most_variables = 1;
    for (const Index problem : order_) {
        const DualLayout layout = layout_of(problem);
        most_variables = std::max(most_variables, layout.rows[0].count + layout.rows[1].count);
    }
    require(most_variables <= INT_MAX / 2, "a problem of {} variables is beyond the limit of {}", most_variables,
            INT_MAX / 2);

    // A small budget gets a small working set, whose block takes a quarter of it at most.
    Index capacity = backend.smo().preferred_capacity(problems.count());
    while (capacity > 1 && static_cast<double>(capacity * capacity * size_of(source.plan.dtype)) > budget_ / 4) {
        capacity /= 2;
    }
    capacity_ = static_cast<int>(round_up(std::min(capacity, most_variables), DualBatch::capacity_unit));
}

std::optional<BatchPlan> DualBatchPlanner::next() {
    if (planned_ == order_.size()) return std::nullopt;

    BatchPlan plan{.problems = {}, .layouts = {}, .capacity = capacity_, .stores_values = true};
    BatchShape shape{source_.plan.dtype, source_.plan.dims, capacity_};
    std::set<int> segments;
    for (std::size_t i = planned_; i < order_.size() && shape.problems < most_problems_per_batch; ++i) {
        const DualLayout layout = layout_of(order_[i]);
        BatchShape larger = shape;
        larger.problems += 1;
        larger.variables += layout.variables();
        for (int side = 0; side < 2; ++side) {
            if (segments.insert(layout.segments[side]).second) larger.rows += layout.rows[side].count;
        }
        if (state_bytes(larger) + backend_.smo().bytes_to_store(larger) > budget_) break;
        shape = larger;
        plan.problems.push_back(order_[i]);
        plan.layouts.push_back(layout);
    }
    if (shape.problems == 0 || !backend_.smo().storing_pays(shape)) return plan_without_store(order_[planned_++]);

    planned_ += shape.problems;
    plan.problems_per_wave = backend_.smo().problems_per_wave(shape);
    plan.budget_for_values = static_cast<Index>(budget_ - state_bytes(shape));
    return plan;
}

BatchPlan DualBatchPlanner::plan_without_store(Index problem) const {
    const DualLayout layout = layout_of(problem);
    const BatchShape shape{source_.plan.dtype, source_.plan.dims, capacity_, 1, layout.variables(), layout.variables()};
    if (const double needed = state_bytes(shape) + RecomputedValues::bytes_needed(backend_, shape); needed > budget_) {
        // Half as much again leaves room for the larger working set that a larger budget brings.
        throw OutOfMemory(fmt::format(
            "training on {} needs about {}, and may use {}; raise max_memory or use fewer rows", backend_.name(),
            readable_size(points_bytes_ + 1.5 * needed), readable_size(backend_.memory_budget())));
    }
    return {.problems = {problem}, .layouts = {layout}, .capacity = capacity_};
}

DualLayout DualBatchPlanner::layout_of(Index problem) const {
    const std::array<int, 2> segments = problems_.segments(problem);
    return {0, segments, {source_.segments[segments[0]], source_.segments[segments[1]]}};
}

/// The arrays of a `DualBatch`, and the solver's own copy of the linear term.
double DualBatchPlanner::state_bytes(const BatchShape& shape) const {
    constexpr double per_variable = 4 * sizeof(double) + sizeof(std::int16_t);
    constexpr double per_place = sizeof(int) + 2 * sizeof(Index) + sizeof(double);
    const double per_problem = capacity_ * (per_place + static_cast<double>(capacity_ * size_of(shape.dtype))) +
                               sizeof(DualLayout) + sizeof(DualStatus) + sizeof(Round);
    return static_cast<double>(shape.variables) * per_variable + static_cast<double>(shape.problems) * per_problem;
}

}  // namespace mercer
