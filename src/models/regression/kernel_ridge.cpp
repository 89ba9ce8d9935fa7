#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/retry.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "models/regression/expansion.hpp"
#include "models/regression/fit.hpp"
#include "models/regression/least_squares.hpp"
#include "models/regression/nystrom_ridge.hpp"
#include "models/regression/solver_choice.hpp"
#include "models/results.hpp"
#include "ops/device/sharded_rows.hpp"

namespace mercer {
namespace {

KernelSolution solve_all_rows(const Context& context, MatrixView points, MatrixView rhs,
                              const KernelSolveOptions& options) {
    require_tolerance(options.tol);
    require_one_or_each({&options.ridge, 1}, "ridge", 1, "");
    require(points.cols() > 0, "the points have no features");
    const SolveTask task{.solver = options.solver, .columns = rhs.cols(), .fix = "raise ridge"};
    const MemorySpace space = common_space({points, rhs});
    const DType dtype = common_dtype(points.dtype(), rhs.dtype());
    const auto backend = backend_for_system(context.impl(), points.rows(), space, task);
    if (rhs.empty()) return {as_result(*backend, rhs, dtype, space), {.device = backend->name()}};
    require_room_for_solver(*backend, points.rows(), options.solver);

    const auto system = std::make_shared<const KernelSystem>(backend, context.impl().communicator, options.kernel,
                                                             points, std::span(&options.ridge, 1));
    const Matrix b = system->vectors().copy_of(rhs);
    checked_spread(*backend, system->points(), nullptr, {"points"});
    checked_spread(*backend, b, nullptr, {"rhs"});
    Matrix x = system->vectors().empty(b.rows(), b.cols());
    SolveSummary summary = solve_system(context.impl(), system, task, b, x.mutable_view(), options.tol);
    Matrix result = as_result(*backend, x, dtype, space);
    if (dtype == DType::float64) return {result, summary};

    const auto rounded_residual = [&] {
        backend->copy(result, x.mutable_view());
        return check_solution(*system, b, x.mutable_view(), [&](double) { context.impl().poll(); }).residual;
    };
    summary.residual = rounded_residual();
    if (summary.solver == LinearSolver::cg && summary.converged && summary.residual > options.tol) {
        // CG left too little of the tolerance for the rounding to float32.
        const SolveTask further{
            .solver = LinearSolver::cg, .columns = task.columns, .fix = task.fix, .warm_start = true};
        summary.iterations +=
            solve_system(context.impl(), system, further, b, x.mutable_view(), options.tol / 8).iterations;
        result = as_result(*backend, x, dtype, space);
        summary.residual = rounded_residual();
    }
    summary.converged = summary.residual <= options.tol;
    return {result, summary};
}

// The weights solve (K + diag(alpha / sample_weight)) w = y over the rows that have weight.
KernelRidgeFit fit_all_rows(const Context& context, MatrixView x, MatrixView y, const KernelRidgeOptions& options,
                            std::span<const double> sample_weight) {
    check_sample_weights(sample_weight, x.rows());
    SolveTask task{.solver = options.solver, .columns = options.alpha.size() == 1 ? y.cols() : 1};
    const auto backend = backend_for_system(context.impl(), x.rows(), common_space({x, y}), task);
    require_room_for_solver(*backend, x.rows() - std::ranges::count(sample_weight, 0.0), options.solver);
    const RegressionData data(*backend, x, y);
    task.varying_fraction = data.varying_fraction();

    std::vector<Index> rows;
    for (Index i = 0; i < x.rows(); ++i) {
        if (sample_weight.empty() || sample_weight[i] > 0) rows.push_back(i);
    }
    require(!rows.empty(), "every sample weight is zero: some rows need a positive weight");
    const Vectors vectors(*backend);
    Matrix points = vectors.empty(std::ssize(rows), x.cols());
    Matrix b = vectors.empty(points.rows(), task.columns);
    Matrix solved = vectors.empty(points.rows(), task.columns);
    backend->gather(x, rows, points.mutable_view());

    Matrix weights(DType::float64, x.rows(), y.cols());
    std::fill_n(&weights.mutable_view().at<double>(0, 0), x.rows() * y.cols(), 0);
    std::vector<double> row_weights(rows.size());
    std::ranges::transform(rows, row_weights.begin(),
                           [&](Index row) { return sample_weight.empty() ? 1 : sample_weight[row]; });
    bool by_least_squares = false;
    const auto solve = [&](const std::shared_ptr<const KernelSystem>& system) {
        try {
            return solve_system(context.impl(), system, task, b, solved.mutable_view(), options.tol);
        } catch (const IllConditioned&) {
            if (options.solver == LinearSolver::cg || !least_squares_fits(*system)) throw;
            by_least_squares = true;
            return solve_by_least_squares(*system, row_weights, b, solved.mutable_view(), options.tol,
                                          [&](double) { context.impl().report("diagonalising", 0); });
        }
    };
    SolveSummary worst;
    for (Index first = 0; first < y.cols(); first += task.columns) {
        std::vector<double> noise(sample_weight.empty() ? 1 : rows.size(), options.alpha[first]);
        for (std::size_t i = 0; i < noise.size(); ++i) noise[i] /= row_weights[i];
        const auto system =
            std::make_shared<const KernelSystem>(backend, context.impl().communicator, options.kernel, points, noise);
        backend->gather(data.y.view().col_range(first, task.columns), rows, b.mutable_view());
        const SolveSummary summary = solve(system);
        if (summary.residual >= worst.residual) worst = summary;
        const std::vector<double> values = vectors.values_of(solved);
        for (Index i = 0; i < points.rows(); ++i) {
            std::copy_n(&values[i * task.columns], task.columns, &weights.mutable_view().at<double>(rows[i], first));
        }
    }
    return {KernelRidgeModel({data.expansion(*backend, options.kernel, data.x, weights), worst}), by_least_squares};
}

}  // namespace

KernelSolution kernel_solve(const Context& context, MatrixView points, MatrixView rhs,
                            const KernelSolveOptions& options) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        require(points.rows() == rhs.rows(), "there are {} points, but rhs has {} rows", points.rows(), rhs.rows());
        const PooledRows all_points(attempt.impl(), points, "points");
        KernelSolution solution = solve_all_rows(attempt, all_points, PooledRows(attempt.impl(), rhs, "rhs"), options);
        if (ranks.is_alone()) return solution;
        const Range local_rows = ranks.place_of(points.rows());
        const MemorySpace space = common_space({points, rhs});
        solution.x =
            as_result(*attempt.impl().backend_for({0, space}),
                      solution.x.view().row_range(local_rows.first, local_rows.count), solution.x.dtype(), space);
        return solution;
    });
}

struct KernelRidgeModel::Impl {
    explicit Impl(KernelRidgeParts given) : parts(std::move(given)), prepared(parts.expansion) {}

    KernelRidgeParts parts;
    PreparedExpansion prepared;
};

KernelRidgeModel::KernelRidgeModel(KernelRidgeParts parts) : impl_(std::make_shared<const Impl>(std::move(parts))) {}

const KernelRidgeParts& KernelRidgeModel::parts() const { return impl_->parts; }

KernelRidgeFit train(const Context& context, MatrixView x, MatrixView y, const KernelRidgeOptions& options,
                     std::span<const double> sample_weight) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        require_tolerance(options.tol);
        require_one_or_each(options.alpha, "alpha", y.cols(), "targets");
        if (options.center_count || options.centers)
            return KernelRidgeFit{fit_on_centres(attempt, x, y, options, sample_weight)};
        if (ranks.is_alone()) return fit_all_rows(attempt, x, y, options, sample_weight);
        require_target_per_row(x.rows(), y.rows());
        const PooledRows all_x(attempt.impl(), x, "X");
        const PooledRows all_y(attempt.impl(), y, "y");
        return fit_all_rows(attempt, all_x, all_y, options, all_weights(ranks, sample_weight, x.rows()));
    });
}

Matrix predict(const Context& context, const KernelRidgeModel& model, MatrixView x) {
    return model.impl().prepared.predict(context, x);
}

}  // namespace mercer
