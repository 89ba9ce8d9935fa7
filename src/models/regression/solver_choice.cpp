#include "models/regression/solver_choice.hpp"

#include <algorithm>
#include <cmath>

#include "core/checkpoint.hpp"
#include "core/checks.hpp"
#include "models/host_rows.hpp"

namespace mercer {
namespace {

// Costs are in the multiply-adds of a kernel sum, of which one in a float64 factorisation is worth about three.
double direct_cost(Index rows, const SolveTask& task) {
    const auto n = static_cast<double>(rows);
    return 3 * n * n * ((task.determinant ? n / 2 : n / 6) + static_cast<double>(task.columns) / 2);
}

/// Where float64 is slow, its arithmetic bounds a sum as it does a factorisation.
double direct_cost(const KernelSystem& system, const SolveTask& task) {
    return direct_cost(system.size(), task) / (system.vectors().backend().has_slow_float64() ? 3 : 1);
}

/// CG's usual steps in float64 products. Where float32 serves for the steps, a few products check them.
double products_per_solve(const KernelSystem& system) {
    constexpr double usual_steps = 50;
    constexpr double checks = 3;
    const Backend& backend = system.vectors().backend();
    if (!system.ranks().all(backend.has_slow_float64()) || !system.suits_float32([](double) {})) return usual_steps;
    return checks + usual_steps / backend.float64_slowdown();
}

/// A determinant takes 16 columns.
Index iterated_columns(const SolveTask& task) {
    return task.determinant ? std::max<Index>(task.columns, 16) : task.columns;
}

double iterative_cost(const KernelSystem& system, const SolveTask& task) {
    const Index columns = iterated_columns(task);
    const auto n = static_cast<double>(system.size());
    // A determinant counts twice for being an estimate.
    return (task.determinant ? 2 : 1) * products_per_solve(system) * n * n *
           operations_per_pair(system.kernel(), system.points().cols(), 4 * columns) / system.ranks().size();
}

/// A variance's error is quadratic in the residual, so it takes few steps.
double variances_cost(const KernelSystem& system, const SolveTask& task) {
    constexpr double usual_products = 10;
    const auto n = static_cast<double>(system.size());
    return usual_products * n * n * operations_per_pair(system.kernel(), system.points().cols(), task.columns);
}

/// Under ample noise, CG is sure to take few steps. That is worth a second choice only where a factor takes long.
bool has_few_easy_variances(const KernelSystem& system, const SolveTask& task) {
    const double direct = direct_cost(system, task);
    return task.variances && direct > 8 * system.vectors().backend().operations_per_slice() &&
           3 * variances_cost(system, task) < direct && system.least_noise() > 0.03 * system.amplitude();
}

Index cholesky_bytes(Index rows) { return rows * rows * Index{sizeof(double)}; }

bool cholesky_fits(const KernelSystem& system, Index MemoryBudget::* bound) {
    return system.ranks().all(cholesky_bytes(system.size()) <= system.vectors().backend().budget().*bound / 4 * 3);
}

/// Puts the checkpoint's x in place, if it has one, and saves later ones when they are due.
Resumption resume(const SolveTask& task, const Vectors& vectors, MutableMatrixView x) {
    Checkpoint* const checkpoint = task.checkpoint;
    if (checkpoint == nullptr || !checkpoint->is_on()) return {task.warm_start};
    const auto saved = checkpoint->state().find("solution");
    const bool found = saved != checkpoint->state().end() && std::ssize(saved->second) == x.rows() * x.cols();
    if (found) vectors.backend().copy({saved->second.data(), x.rows(), x.cols()}, x);
    return {found, [checkpoint, &vectors, x] {
                if (checkpoint->is_due()) checkpoint->save({{"solution", vectors.values_of(x)}});
            }};
}

}  // namespace

std::shared_ptr<const Backend> backend_for_system(const Context::Impl& context, Index rows, MemorySpace space,
                                                  const SolveTask& task) {
    // A search takes tens of determinants. Loading the GPU's libraries takes several times as long as starting it.
    const double operations = direct_cost(rows, task) * (task.determinant ? 20 : 1) / 4;
    // A large system goes to CG, whose float64 work is its checks and its preconditioner.
    constexpr Index most_direct_rows = 8192;
    const bool iterates =
        task.solver == LinearSolver::cg || (task.solver == LinearSolver::automatic && rows > most_direct_rows);
    return context.backend_for({.operations = operations, .space = space, .float64_fraction = iterates ? 0.2 : 1});
}

void require_room_for_solver(const Backend& backend, Index rows, LinearSolver solver) {
    if (solver != LinearSolver::cholesky) return;
    require_room(backend, cholesky_bytes(rows), "Cholesky's method, unlike the solver cg,");
}

bool prefers_cholesky(const KernelSystem& system, const SolveTask& task) {
    if (task.solver != LinearSolver::automatic) return task.solver == LinearSolver::cholesky;
    // However small the system, CG's many short calls take this long.
    const double latency = system.vectors().backend().operations_per_slice() / (task.determinant ? 4 : 25);
    return cholesky_fits(system, &MemoryBudget::working) &&
           system.ranks().all(direct_cost(system, task) <= std::max(latency, iterative_cost(system, task)) &&
                              !has_few_easy_variances(system, task));
}

bool takes_long(const KernelSystem& system, const SolveTask& task) {
    const double cost = prefers_cholesky(system, task) ? direct_cost(system, task) : iterative_cost(system, task);
    return system.ranks().all(cost > 8 * system.vectors().backend().operations_per_slice());
}

double conditioning_cost(const KernelSystem& system, const SolveTask& task) {
    return prefers_cholesky(system, task) ? direct_cost(system, task) : variances_cost(system, task);
}

void with_inverse(const std::shared_ptr<const KernelSystem>& system, const SolveTask& task,
                  const ProgressCallback& progress,
                  const std::function<bool(const std::shared_ptr<const KernelInverse>&)>& work) {
    const Backend& backend = system->vectors().backend();
    if (!prefers_cholesky(*system, task)) {
        const bool has_second_choice =
            task.solver == LinearSolver::automatic && cholesky_fits(*system, &MemoryBudget::limit);
        constexpr Index vectors_per_column = 8;
        require_room(backend, system->size() * (system->points().cols() + vectors_per_column) * Index{sizeof(double)},
                     "this solve");
        try {
            if (work(iterative_inverse(system, iterated_columns(task), progress)) || !has_second_choice) return;
        } catch (const IllConditioned& error) {
            if (!has_second_choice) {
                throw IllConditioned(fmt::format("{}; {}, or let Cholesky have the {} that it needs", error.what(),
                                                 task.fix, readable_size(cholesky_bytes(system->size()))));
            }
        }
    }
    require_room_for_solver(backend, system->size(), LinearSolver::cholesky);
    try {
        work(direct_inverse(system, progress));
    } catch (const IllConditioned& error) {
        throw IllConditioned(fmt::format("{}; {}", error.what(), task.fix));
    }
}

SolveSummary solve_system(const Context::Impl& context, const std::shared_ptr<const KernelSystem>& system,
                          const SolveTask& task, MatrixView b, MutableMatrixView x, double tol,
                          std::optional<double>* log_determinant) {
    SolveSummary summary{.device = system->vectors().backend().name()};
    const ProgressCallback preparing = [&](double fraction) { context.report("factorising", fraction); };
    const ProgressCallback solving = [&](double fraction) { context.report("solving", fraction); };
    with_inverse(system, task, preparing, [&](const auto& inverse) {
        const double aim = std::max(tol * task.varying_fraction, std::min(tol, 1e-12));
        const SolveReport report = inverse->solve(b, x, aim, resume(task, system->vectors(), x), solving);
        if (log_determinant != nullptr) *log_determinant = inverse->exact_log_determinant();
        summary.solver = inverse->is_direct() ? LinearSolver::cholesky : LinearSolver::cg;
        summary.iterations = report.steps;
        summary.residual = report.residual;
        summary.converged = report.residual <= tol;
        return summary.converged;
    });
    return summary;
}

void require_tolerance(double tol) { require(tol > 0 && tol < 1, "tol must lie between 0 and 1, not {}", tol); }

void require_one_or_each(std::span<const double> values, std::string_view name, Index count, std::string_view things) {
    require(values.size() == 1 || std::ssize(values) == count,
            "{} has {} values, but must have one, or one for each of the {} {}", name, values.size(), count, things);
    for (const double value : values) {
        require(value >= 0 && std::isfinite(value), "{} must be finite and not negative, not {}", name, value);
    }
}

}  // namespace mercer
