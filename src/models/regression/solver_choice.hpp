#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "core/context_impl.hpp"
#include "mercer/kernel_regression.hpp"
#include "solvers/linear/kernel_inverse.hpp"

namespace mercer {

class Checkpoint;

inline constexpr std::array<std::string_view, 3> linear_solver_names = {"auto", "cholesky", "cg"};

constexpr std::string_view name_of(LinearSolver solver) {
    return linear_solver_names.at(static_cast<std::size_t>(solver));
}

/// What is wanted of a kernel system.
struct SolveTask {
    LinearSolver solver = LinearSolver::automatic;
    Index columns = 1;
    bool determinant = false;
    std::string_view fix = "raise alpha";  ///< For a system with too little on its diagonal.
    Checkpoint* checkpoint = nullptr;      ///< If set, `solve_system` keeps the progress of CG there.
    /// CG aims at this fraction of `tol`, so that an offset in the targets does not hide the error in what varies.
    double varying_fraction = 1;
    bool variances = false;   ///< Whether the columns are for posterior variances.
    bool warm_start = false;  ///< Whether x holds a first guess for CG.
};

/// The device for a task on `rows` points.
std::shared_ptr<const Backend> backend_for_system(const Context::Impl& context, Index rows, MemorySpace space,
                                                  const SolveTask& task);

/// Throws `OutOfMemory` if the solver is Cholesky and its factor cannot fit. A fit asks this before any work.
void require_room_for_solver(const Backend& backend, Index rows, LinearSolver solver);

bool prefers_cholesky(const KernelSystem& system, const SolveTask& task);

/// Whether the task takes the device a second or more.
bool takes_long(const KernelSystem& system, const SolveTask& task);

/// Roughly what a posterior variance for each of the task's columns costs, in the multiply-adds of a kernel sum.
double conditioning_cost(const KernelSystem& system, const SolveTask& task);

/// Runs `work` with the system's inverse. Where the choice is ours and CG fails, which `work` may say by returning
/// false, it runs again with Cholesky if that fits. Throws `IllConditioned`, with the fix, if there is no inverse.
void with_inverse(const std::shared_ptr<const KernelSystem>& system, const SolveTask& task,
                  const ProgressCallback& progress,
                  const std::function<bool(const std::shared_ptr<const KernelInverse>&)>& work);

/// x = A⁻¹ b, both on the device. If it comes by log det A at no cost, it sets `log_determinant`.
SolveSummary solve_system(const Context::Impl& context, const std::shared_ptr<const KernelSystem>& system,
                          const SolveTask& task, MatrixView b, MutableMatrixView x, double tol,
                          std::optional<double>* log_determinant = nullptr);

void require_tolerance(double tol);
/// Of finite values that are not negative: one, or one for each of `count` things.
void require_one_or_each(std::span<const double> values, std::string_view name, Index count, std::string_view things);

}  // namespace mercer
