#include "solvers/dual_solver.hpp"

#include "ops/recomputed_values.hpp"
#include "solvers/dual_batch_planner.hpp"
#include "solvers/working_set_solver.hpp"

namespace mercer {

void solve_duals(const Context::Impl& context, const Backend& backend, const KernelSource& source,
                 DualProblems& problems, const DualOptions& options) {
    DualBatchPlanner planner(backend, source, problems);
    Index solved = 0;
    while (const std::optional<BatchPlan> plan = planner.next()) {
        context.report("training", static_cast<double>(solved) / static_cast<double>(problems.count()));
        std::unique_ptr<KernelValues> values;
        if (plan->stores_values) {
            values = backend.smo().store_values(source, plan->layouts, plan->capacity, plan->budget_for_values);
        } else {
            values = std::make_unique<RecomputedValues>(backend, source, plan->layouts.front());
        }

        const Index count = std::ssize(plan->problems);
        for (Index first = 0; first < count; first += plan->problems_per_wave) {
            const Range wave = piece_at(first, plan->problems_per_wave, count);
            WorkingSetSolver solver(context, backend, *plan, wave, source.plan.dtype, problems, options);
            solver.solve(*values, [&](double share) {
                context.report("training", (solved + share * wave.count) / static_cast<double>(problems.count()));
            });
            solver.hand_over(problems);
            solved += wave.count;
        }
    }
    context.report("training", 1);
}

}  // namespace mercer
