#pragma once

#include <optional>
#include <vector>

#include "solvers/smo/dual_solver.hpp"

namespace mercer {

/// Problems that share their kernel values.
struct BatchPlan {
    std::vector<Index> problems;
    std::vector<DualLayout> layouts;  ///< Without offsets.
    int capacity = 0;
    Index problems_per_wave = 1;
    bool stores_values = false;  ///< If not, the batch is one problem.
    Index bytes_for_values = 0;
    Index bytes_for_shrinking = 0;  ///< 0 where it would not pay.
};

/// A plan for one problem and its rows within `budget` bytes, if there is one.
std::optional<BatchPlan> plan_alone(const Backend& backend, const RowCosts& costs, const DualLayout& layout,
                                    Index budget, bool may_store = true);

std::unique_ptr<KernelValues> make_values(const KernelSource& source, const BatchPlan& plan);

/// Deals problems into batches that fit the memory budget, keeping together those that share rows.
class DualBatchPlanner {
public:
    DualBatchPlanner(const KernelSource& source, const DualProblems& problems);

    /// Throws `OutOfMemory` if a problem does not fit even alone.
    std::optional<BatchPlan> next();

private:
    DualLayout layout_of(Index problem) const;
    bool checks_are_cheaper_alone() const;
    /// Of the next problem.
    BatchPlan next_alone();

    const KernelSource& source_;
    const DualProblems& problems_;
    std::vector<Index> order_;
    std::size_t planned_ = 0;
    Index budget_;
    Index most_variables_ = 1;
    bool checks_alone_ = false;
};

}  // namespace mercer
