#include "backends/cpu/device/operators.hpp"
#include "backends/cpu/regression/local_solves.hpp"
#include "core/parallel.hpp"
#include "ops/device/tasks.hpp"

namespace mercer::cpu {
namespace {

/// For a vector, the compiler removes the inner loop.
template <bool IsVector, class Task>
[[gnu::noinline]] void run_rows(const Task& shared, Range rows) {
    const Task task = shared;  // No store can change a local copy, so the compiler keeps its members in registers.
    [[maybe_unused]] const Index cols = IsVector ? 1 : task.shape().cols;
    for (Index row = rows.first; row < rows.end(); ++row) {
        if constexpr (tasks::Teamwork<Task>) {
            task.cooperate(row, tasks::Solo());
        } else if constexpr (tasks::LogSum<Task>) {
            for (Index col = 0; col < cols; ++col) task.store(row, col, task.log_sum(row, col, 0, 1));
        } else if constexpr (tasks::Sum<Task>) {
            for (Index col = 0; col < cols; ++col) task.store(row, col, task.sum(row, col, 0, 1));
        } else {
            for (Index col = 0; col < cols; ++col) task(row, col);
        }
    }
}

}  // namespace

void run_task(int threads, const tasks::Any& any) {
    const auto* local = std::get_if<tasks::SolveLocalMatrices>(&any.task);
    if (local != nullptr && local->matrices.k >= fewest_for_lapack) return solve_by_lapack(threads, *local);
    const auto run = [threads](const auto& task) {
        const tasks::Shape shape = task.shape();
        parallel_ranges(threads, shape.rows, rows_per_task(shape.cols * shape.cost), [&](Range rows) {
            shape.cols == 1 ? run_rows<true>(task, rows) : run_rows<false>(task, rows);
        });
    };
    std::visit(run, any.task);
}

}  // namespace mercer::cpu
