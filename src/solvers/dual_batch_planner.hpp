#pragma once

#include <optional>
#include <vector>

#include "solvers/dual_solver.hpp"

namespace mercer {

/// Problems that share their kernel values.
struct BatchPlan {
    std::vector<Index> problems;
    std::vector<DualLayout> layouts;  ///< Without offsets.
    int capacity = 0;
    Index problems_per_wave = 1;
    bool stores_values = false;  ///< If not, the batch is one problem.
    Index budget_for_values = 0;
};

/// Deals problems into batches that fit the memory budget, keeping together those that share rows.
class DualBatchPlanner {
public:
    DualBatchPlanner(const Backend& backend, const KernelSource& source, const DualProblems& problems);

    /// Throws `OutOfMemory` if a problem does not fit even alone.
    std::optional<BatchPlan> next();

private:
    DualLayout layout_of(Index problem) const;
    double state_bytes(const BatchShape& shape) const;
    BatchPlan plan_without_store(Index problem) const;

    const Backend& backend_;
    const KernelSource& source_;
    const DualProblems& problems_;
    std::vector<Index> order_;
    std::size_t planned_ = 0;
    double points_bytes_;
    double budget_;  ///< Beside the points.
    int capacity_ = 0;
};

}  // namespace mercer
