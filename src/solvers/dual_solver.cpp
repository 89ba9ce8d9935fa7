#include "solvers/dual_solver.hpp"

#include <algorithm>
#include <cmath>

#include "core/parallel.hpp"
#include "solvers/dual_batch_planner.hpp"
#include "solvers/sharded_rounds.hpp"
#include "solvers/working_set_solver.hpp"

namespace mercer {
namespace {

/// The running gradient aims this far inside the tolerance, so that a fresh one rarely overturns it.
constexpr double margin = 0.95;
/// Rounding can keep a fresh gradient from ever meeting a very small tolerance.
constexpr int most_refreshes = 8;

/// The rows are the bounds, the linear term and the start.
Matrix describe(const DualProblems& problems, std::span<const Index> chosen, std::span<const DualLayout> layouts,
                int threads) {
    Matrix terms(DType::float64, 3, layouts.back().offset + layouts.back().variables());
    parallel_for(threads, std::ssize(chosen), [&](Index i) {
        const auto own = [&](Index row) {
            return std::span(&terms.mutable_view().at<double>(row, layouts[i].offset), layouts[i].variables());
        };
        std::ranges::fill(own(2), 0);
        problems.describe(chosen[i], {own(0), own(1), own(2)});
    });
    return terms;
}

/// The violation falls about geometrically, so its logarithm measures progress.
class ShareDone {
public:
    ShareDone(std::span<const DualStatus> first, double tolerance)
        : first_(first.begin(), first.end()), tolerance_(tolerance) {}

    double operator()(std::span<const DualStatus> now) {
        double total = 0;
        for (std::size_t i = 0; i < now.size(); ++i) {
            const double first = first_[i].violation();
            const double left = now[i].violation();
            if (left <= tolerance_ || first <= tolerance_) {
                total += 1;
            } else if (left < first) {
                total += std::log(first / left) / std::log(first / tolerance_);
            }
        }
        return share_ = std::max(share_, total / static_cast<double>(now.size()));
    }

private:
    std::vector<DualStatus> first_;
    double tolerance_;
    double share_ = 0;
};

/// From a fresh gradient to one that meets the tolerance, or that no more steps can improve.
void converge(DualRounds& solver, DualState& state, const DualOptions& options,
              const std::function<void(double, const CatchUp&)>& progress) {
    solver.measure();
    ShareDone share_done(state.status(), options.tolerance);
    state.change_status([&](int i, DualStatus& status) {
        // Steps below the rounding of a float64 gradient would wander for ever.
        const double rounding = 0x1p-46 * std::max(status.violation(), std::abs(status.extremes[0].middle()));
        const Index usual_steps =
            std::max<Index>(10'000'000, 100 * state.communicator().total(state.layouts()[i].variables()));
        status.goal = std::max(margin * options.tolerance, rounding);
        status.steps = 0;
        status.most_steps = options.max_steps >= 0 ? options.max_steps : usual_steps;
        status.stalled = false;
    });
    const auto misses = [&](const DualStatus& own) { return own.is_working() && own.violation() > options.tolerance; };
    for (int refresh = 0; refresh < most_refreshes && std::ranges::any_of(state.status(), misses); ++refresh) {
        // Once a fresh gradient has overturned the running one, their difference needs more room.
        if (refresh == 1) state.change_status([](int, DualStatus& status) { status.goal *= 0.7; });
        solver.advance([&](std::span<const DualStatus> status, const CatchUp& catch_up) {
            progress(share_done(status), catch_up);
        });
        solver.refresh_gradient();
        solver.measure();
    }
}

DualSolution solution_of(const DualStatus& status, const DualSums& sums, int groups) {
    const auto level = [&](int g) {
        return sums.free_counts[g] > 0 ? sums.free_gradients[g] / sums.free_counts[g] : status.extremes[g].middle();
    };
    return {.levels = {level(0), level(groups - 1)},
            .objective = -(sums.linear + sums.gradient) / 2,
            .norm = std::sqrt(sums.squares),
            .violation = std::max(0.0, status.violation()),
            .steps = status.steps};
}

/// Multiplies the bounds, and the coefficients too where that gives the lower objective or the sums demand it.
void raise_bounds(DualState& state, std::span<const DualSums> sums, double factor) {
    std::vector<double> scales;
    for (const DualSums& own : sums) {
        const double curvature = own.linear - own.gradient;  // βᵀKβ.
        scales.push_back(state.batch().groups == 2 || (factor + 1) * curvature < 2 * own.linear ? factor : 1);
    }
    state.backend().smo().rescale(state.batch(), factor, DeviceArray<double>(state.backend(), scales).data());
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

            WorkingSetSolver solver(source, *plan, *values, state, options.shrinking);
            for (Index f = 0; f < std::ssize(factors); ++f, solved += static_cast<double>(size)) {
                converge(solver, state, options, [&](double share, const CatchUp& catch_up) {
                    problems.observe({backend, state.batch(), f, chosen, layouts, {}}, catch_up);
                    progress((solved + share * static_cast<double>(size)) / total);
                });
                const std::vector<DualSums> sums = state.add_up();
                std::vector<DualSolution> solutions;
                solutions.reserve(size);
                for (Index i = 0; i < size; ++i)
                    solutions.push_back(solution_of(state.status()[i], sums[i], options.groups));
                problems.take({backend, state.batch(), f, chosen, layouts, solutions});
                if (f + 1 < std::ssize(factors)) raise_bounds(state, sums, factors[f + 1] / factors[f]);
            }
        }
    }
    progress(1);
}

void solve_sharded_duals(const ShardedSource& source, DualProblems& problems, const DualOptions& options,
                         const std::function<void(double)>& progress) {
    SharedWorkingSet working_set(options.groups);
    for (Index problem = 0; problem < problems.count(); ++problem) {
        const std::array<int, 2> segments = problems.segments(problem);
        const DualLayout layout{0, segments, {source.segments[segments[0]], source.segments[segments[1]]}};
        ShardedRounds rounds(source, DualShard::of(source, problems, problem), working_set, options);
        DualState& state = rounds.state();
        SolvedWave wave{source.rows.backend(), state.batch(), 0, {&problem, 1}, {&layout, 1}, {}};
        rounds.refresh_gradient();
        converge(rounds, state, options, [&](double share, const CatchUp& catch_up) {
            problems.observe(wave, catch_up);
            progress((static_cast<double>(problem) + share) / static_cast<double>(problems.count()));
        });
        const DualSolution solution = solution_of(state.status().front(), state.add_up().front(), options.groups);
        wave.solutions = {&solution, 1};
        problems.take(wave);
    }
    progress(1);
}

}  // namespace mercer
