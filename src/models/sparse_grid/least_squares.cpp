#include "models/sparse_grid/least_squares.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/system/host_memory.hpp"
#include "models/sparse_grid/grid.hpp"
#include "solvers/linear/conjugate_gradients.hpp"

namespace mercer {
namespace {

/// Λ^(-1/2). With v = gain × u the penalty on u is the identity, so no level can spoil the system's condition.
std::vector<double> gains_for(const SparseGrid& grid, GridPenalty penalty) {
    std::vector<double> gains(grid.size(), 1);
    if (penalty == GridPenalty::level) {
        for (Index point = 0; point < grid.size(); ++point) gains[point] = std::ldexp(1, -depth_of(grid, point));
    }
    return gains;
}

}  // namespace

void require_room_for_grid(const Backends& devices, double points, Index features, Index columns) {
    // Five vectors of the solver, and the slots of a product. The rows may take the other half.
    const double on_device = 2 * points * static_cast<double>(16 + 64 * columns);
    const double on_host = 2 * points * static_cast<double>(64 + 24 * features + 32 * columns);
    for (const std::shared_ptr<const Backend>& device : devices) {
        if (on_device <= static_cast<double>(device->budget().limit)) continue;
        throw OutOfMemory(fmt::format(
            "a grid of {:.0f} points needs a max_memory of {} on {}, which has {}: raise it, or lower the level",
            points, readable_size(on_device), device->name(), readable_size(device->budget().limit)));
    }
    if (on_host <= static_cast<double>(total_host_memory())) return;
    throw OutOfMemory(fmt::format("a grid of {:.0f} points in {} features needs {} on the host: lower the level",
                                  points, features, readable_size(on_host)));
}

GridLeastSquares::GridLeastSquares(const Context::Impl& context, const Backends& devices, MatrixView x,
                                   WeightedRows rows, std::span<const FeatureRange> ranges, const GridTargets& targets,
                                   bool recurring)
    : context_(context),
      backend_(*devices.front()),
      targets_(targets),
      rows_(std::move(rows)),
      chosen_(rows_.of(x)),
      matrix_(devices, chosen_, ranges, {.dtype = x.dtype(), .columns = targets.columns, .recurring = recurring}) {
    for (Index j = 0; j < chosen_.count(); ++j) total_weight_ += scale_of(j) * scale_of(j);
    context.communicator->sum({&total_weight_, 1});
}

void GridLeastSquares::solve(const SparseGridOptions& options, GridSolution& solution,
                             const BasisMatrix::Report& report) const {
    const Index points = solution.grid.size();
    const Index columns = targets_.columns;
    const std::vector<double> gains = gains_for(solution.grid, options.penalty);
    const Basis basis(solution.grid, gains);
    const Vectors vectors = Vectors::in_step(backend_, *context_.communicator);
    const Vectors parts(backend_, context_.communicator.get());
    double done = 0;
    const auto poll = [&](double /*fraction*/) { report(done); };

    // b = B W y
    Matrix b = vectors.empty(points, columns);
    const auto scaled_targets = [&](Range rows, MutableMatrixView values) {
        with_type(values.dtype(), [&]<class T>(T) {
            for (Index j = rows.first; j < rows.end(); ++j) {
                for (Index c = 0; c < columns; ++c)
                    values.at<T>(j - rows.first, c) = scale_of(j) * targets_.at(chosen_.row(j), c);
            }
        });
    };
    matrix_.accumulate(basis, scaled_targets, 1 / total_weight_, b.mutable_view(), poll);
    parts.add_across_ranks(b.mutable_view());

    // A = B W Bᵀ + alpha
    const auto product = [&](MatrixView in, MutableMatrixView out) {
        matrix_.multiply(basis, in, 1 / total_weight_, out, poll);
        parts.add_across_ranks(out);
        vectors.combine(options.alpha, in, 1, out);
    };
    const auto on_step = [&](Index step, std::span<const double> residuals) {
        const double of_steps = static_cast<double>(step) / static_cast<double>(options.max_iter);
        done = std::max({done, of_steps, fraction_done(residuals, options.tol)});
        report(done);
    };

    std::vector<double>& v = solution.coefficients;
    const bool warm_start = !v.empty();
    v.resize(points * columns);
    for (Index i = 0; i < points * columns; ++i) v[i] /= gains[i / columns];
    Matrix u = vectors.copy_of({v.data(), points, columns});
    const CgResult result = conjugate_gradients(
        vectors, {.product = product}, b, u.mutable_view(),
        {.tol = options.tol, .max_steps = options.max_iter, .warm_start = warm_start, .on_step = on_step});
    v = vectors.values_of(u);
    for (Index i = 0; i < points * columns; ++i) v[i] *= gains[i / columns];
    solution.steps = result.steps;
    solution.residual = result.residual;
    solution.converged = result.converged;
}

double GridLeastSquares::mean_squared_error(const GridSolution& solution) const {
    const Index columns = targets_.columns;
    Matrix answers(chosen_.x.dtype(), chosen_.count(), columns);
    matrix_.evaluate(Basis(solution.grid), {solution.coefficients.data(), solution.grid.size(), columns},
                     answers.mutable_view(), [&](double /*fraction*/) { context_.poll(); });
    double squares = 0;
    for (Index j = 0; j < chosen_.count(); ++j) {
        for (Index c = 0; c < columns; ++c)
            squares += std::pow(answers(j, c) - scale_of(j) * targets_.at(chosen_.row(j), c), 2);
    }
    context_.communicator->sum({&squares, 1});
    return squares / total_weight_ / static_cast<double>(columns);
}

}  // namespace mercer
