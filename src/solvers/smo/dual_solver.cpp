#include "solvers/smo/dual_solver.hpp"

#include <algorithm>

#include "core/parallel.hpp"
#include "ops/device/tasks.hpp"
#include "solvers/smo/dual_batch_planner.hpp"
#include "solvers/smo/dual_convergence.hpp"
#include "solvers/smo/sharded_rounds.hpp"
#include "solvers/smo/working_set_solver.hpp"

namespace mercer {
namespace {

/// The rows are the bounds, the linear term and the start.
Matrix describe(const DualProblems& problems, std::span<const Index> chosen, std::span<const DualLayout> layouts,
                int threads) {
    Matrix terms(DType::float64, 3, layouts.back().offset + layouts.back().variables());
    parallel_for(threads, std::ssize(chosen), [&](Index i) {
        const auto term_row = [&](Index row) {
            return std::span(&terms.mutable_view().at<double>(row, layouts[i].offset), layouts[i].variables());
        };
        std::ranges::fill(term_row(2), 0);
        problems.describe(chosen[i], {term_row(0), term_row(1), term_row(2)});
    });
    return terms;
}

/// Multiplies the bounds, and the coefficients too where that gives the lower objective or the sums demand it.
void raise_bounds(DualState& state, std::span<const DualSums> sums, double factor) {
    std::vector<double> scales;
    for (const DualSums& of_problem : sums) {
        const double curvature = of_problem.linear - of_problem.gradient;  // βᵀKβ.
        scales.push_back(state.batch().groups == 2 || (factor + 1) * curvature < 2 * of_problem.linear ? factor : 1);
    }
    state.backend().run(tasks::RescaleDual{state.batch(), factor, DeviceArray<double>(state.backend(), scales).data()});
}

}  // namespace

void solve_duals(const KernelSource& source, DualProblems& problems, const DualOptions& options,
                 const std::function<void(double)>& progress) {
    const Backend& backend = source.backend;
    const Communicator alone;
    const std::vector<double>& factors = options.bound_factors;
    const double total = static_cast<double>(problems.count()) * static_cast<double>(factors.size());
    double solved = 0;
    DualBatchPlanner planner(source, problems);
    while (const std::optional<BatchPlan> plan = planner.next()) {
        progress(solved / total);
        const std::unique_ptr<KernelValues> values = make_values(source, *plan);
        const Index count = std::ssize(plan->problems);
        for (Index first = 0; first < count; first += plan->problems_per_wave) {
            const Index size = piece_at(first, plan->problems_per_wave, count).count;
            const auto chosen = std::span(plan->problems).subspan(first, size);
            const std::vector<DualLayout> layouts =
                DualState::end_to_end(std::span(plan->layouts).subspan(first, size));
            const Matrix terms = describe(problems, chosen, layouts, backend.threads());
            DualState state(backend, alone, layouts, terms, plan->capacity, options.groups, source.rows.costs().dtype);
            const std::span start(&terms.view().at<double>(2, 0), terms.cols());
            if (std::ranges::any_of(start, [](double value) { return value != 0; })) {
                values->subtract_product(state.batch());
            }

            std::vector<Index> steps_taken;
            for (const Index problem : chosen) steps_taken.push_back(problems.earlier_solve(problem).steps);
            WorkingSetSolver solver(source, *plan, *values, state, options.shrinking);
            for (Index f = 0; f < std::ssize(factors); ++f, solved += static_cast<double>(size)) {
                DualConvergence convergence(solver, state, options, source.rows.largest_value(), state.batch().dtype);
                const std::vector<DualSolution> solutions =
                    convergence.run(steps_taken, [&](double fraction, const CatchUp& catch_up) {
                        problems.observe({backend, state.batch(), f, chosen, layouts, {}}, catch_up);
                        progress((solved + fraction * static_cast<double>(size)) / total);
                    });
                problems.take({backend, state.batch(), f, chosen, layouts, solutions});
                if (f + 1 < std::ssize(factors)) raise_bounds(state, convergence.sums(), factors[f + 1] / factors[f]);
            }
        }
    }
    progress(1);
}

void solve_sharded_duals(const ShardedSource& source, DualProblems& problems, const DualOptions& options,
                         const std::function<void(double)>& progress) {
    SharedWorkingSet working_set(source.ranks, source.rows.backend(), options.groups);
    const double largest_value = source.ranks.max_of(source.rows.largest_value());
    for (Index problem = 0; problem < problems.count(); ++problem) {
        const std::array<int, 2> segments = problems.segments(problem);
        const DualLayout layout{0, segments, {source.segments[segments[0]], source.segments[segments[1]]}};
        ShardedRounds rounds(source, DualShard::of(source, problems, problem), working_set, options);
        DualState& state = rounds.state();
        SolvedWave wave{source.rows.backend(), state.batch(), 0, {&problem, 1}, {&layout, 1}, {}};
        rounds.refresh_gradient();
        DualConvergence convergence(rounds, state, options, largest_value, source.rows.dtype());
        const Index steps_taken = problems.earlier_solve(problem).steps;
        const std::vector<DualSolution> solutions =
            convergence.run({&steps_taken, 1}, [&](double fraction, const CatchUp& catch_up) {
                problems.observe(wave, catch_up);
                progress((static_cast<double>(problem) + fraction) / static_cast<double>(problems.count()));
            });
        wave.solutions = solutions;
        problems.take(wave);
    }
    progress(1);
}

}  // namespace mercer
