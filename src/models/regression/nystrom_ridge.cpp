#include "models/regression/nystrom_ridge.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "models/finite_rows.hpp"
#include "models/input_checks.hpp"
#include "models/regression/expansion.hpp"
#include "models/regression/row_sampling.hpp"
#include "models/results.hpp"
#include "ops/device/sharded_rows.hpp"
#include "solvers/linear/nystrom_system.hpp"

namespace mercer {
namespace {

/// One rank's rows, checked. They are copied to the device if they fit in `room` bytes, and otherwise stream.
class TrainingRows {
public:
    TrainingRows(const Backend& backend, MatrixView x, MatrixView y, std::span<const double> weights, Index room)
        : backend_(backend), weights_(weights), rows_{x, y, {weights.data(), std::ssize(weights), 1}} {
        const Index bytes = x.rows() * (x.cols() * size_of(x.dtype()) + (y.cols() + 1) * size_of(DType::float64));
        for (MatrixView* view : {&rows_.x, &rows_.y, &rows_.weights}) {
            if (bytes <= room && !view->empty()) *view = kept_.emplace_back(backend.resident(*view, view->dtype()));
        }
        const double largest_square = require_finite(backend, rows_.x, "X");
        require_finite(backend, rows_.y, "y");
        fits_float32_ = largest_square < 1e30 && std::ranges::all_of(weights, [](double w) { return w < 1e20; });
    }

    const WeightedRows& all() const { return rows_; }
    std::span<const double> weights() const { return weights_; }
    bool fits_float32() const { return fits_float32_; }

    /// A copy on the host.
    Matrix gathered(MatrixView from, std::span<const Index> rows) const {
        Matrix copy(from.dtype(), std::ssize(rows), from.cols());
        if (!rows.empty()) backend_.gather(from, rows, copy.mutable_view());
        return copy;
    }

private:
    const Backend& backend_;
    std::span<const double> weights_;
    WeightedRows rows_;
    std::vector<Matrix> kept_;
    bool fits_float32_ = false;
};

/// The rows of the preconditioner's first sample. Each costs centres², and a pass of CG 2 × rows × centres kernel
/// values, so this many cost about as much as a step or two. `pair_cost` is in the sample's float64 operations.
Index first_sample_size(Index rows, Index centres, double pair_cost, LinearSolver solver) {
    const double balanced = 3 * static_cast<double>(rows) * pair_cost / static_cast<double>(centres);
    const Index size = std::max(8 * centres, static_cast<Index>(std::min(balanced, static_cast<double>(rows))));
    const bool is_direct = solver == LinearSolver::cholesky || (solver == LinearSolver::automatic && rows <= 4 * size);
    return is_direct ? rows : std::min(size, rows);
}

class NystromFit {
public:
    NystromFit(const Context::Impl& context, const Backend& backend, const TrainingRows& rows,
               const KernelRidgeOptions& options, DType dtype)
        : context_(context),
          ranks_(*context.communicator),
          backend_(backend),
          rows_(rows),
          options_(options),
          bits_(ranks_.each(options.seed).front()),
          drawn_(draw(options.center_count.value_or(0))),
          centres_(options.centers ? checked_host_copy(backend, *options.centers, dtype, "centers")
                                   : pooled(rows.all().x, drawn_)),
          some_data_(draw_data()) {}

    KernelRidgeParts run() {
        const Vectors vectors(backend_);
        const NystromSystem system(backend_, ranks_, options_.kernel, centres_, stage("factorising"));
        const Index targets = rows_.all().y.cols();
        const Index columns = options_.alpha.size() == 1 ? targets : 1;
        Matrix weights = vectors.empty(centres_.rows(), targets);
        SolveSummary worst;
        for (Index first = 0; first < targets; first += columns) {
            const SolveSummary summary =
                solve(system, {first, columns}, weights.mutable_view().col_range(first, columns));
            if (summary.residual >= worst.residual) worst = summary;
        }
        return {some_data_.expansion(backend_, options_.kernel, centres_, weights), worst};
    }

private:
    ProgressCallback stage(std::string_view name) const {
        return [this, name](double fraction) { context_.report(name, fraction); };
    }

    std::vector<Index> draw(Index count) {
        return distinct_rows(ranks_, rows_.all().x.rows(), rows_.weights(), count, bits_);
    }

    Matrix pooled(MatrixView from, std::span<const Index> rows) const {
        return all_rows(ranks_, backend_, rows_.gathered(from, rows), "X");
    }

    /// Enough rows to judge the targets' variation, and whether the model has collapsed.
    RegressionData draw_data() {
        const std::vector<Index> rows = draw(2048);
        const Matrix x = pooled(rows_.all().x, rows);
        return {backend_, x, pooled(rows_.all().y, rows)};
    }

    /// A sample that misses rows of high leverage makes CG slow. It then grows, at last to all the rows, for which the
    /// solve is direct.
    SolveSummary solve(const NystromSystem& system, Range targets, MutableMatrixView weights) {
        constexpr Index steps_per_sample = 30;
        WeightedRows all = rows_.all();
        all.y = all.y.col_range(targets.first, targets.count);
        const Index count = ranks_.total(all.x.rows());
        const double tol = options_.tol;
        NystromSystem::Problem problem{
            .rows = all,
            .sample = all,
            .alpha = options_.alpha[targets.first],
            .tol = std::max(tol * some_data_.varying_fraction(), std::min(tol, 1e-12)),
            .max_steps = steps_per_sample,
            .fits_float32 = ranks_.all(rows_.fits_float32()) && options_.kernel.impl().falls_from_one()};
        // However fast the float32 steps, each solve makes a few passes in float64.
        const double speedup = problem.fits_float32 ? std::min(ranks_.min_of(backend_.float64_slowdown()), 4.0) : 1;
        const double pair_cost = operations_per_pair(options_.kernel, all.x.cols(), targets.count) / speedup;
        SolveSummary summary{.solver = LinearSolver::cg, .device = backend_.name()};
        for (Index size = first_sample_size(count, centres_.rows(), pair_cost, options_.solver);; size *= 4) {
            const bool is_whole = size >= count;
            const RowSample sample =
                is_whole ? RowSample()
                         : stratified_sample(ranks_, all.x.rows(), rows_.weights(), size, drawn_, sample_bits_);
            const Matrix x = rows_.gathered(all.x, sample.rows);
            const Matrix y = rows_.gathered(all.y, sample.rows);
            problem.sample = is_whole ? all : WeightedRows{x, y, {sample.weights.data(), x.rows(), 1}};
            const SolveReport report = system.solve(problem, weights, stage("preconditioning"), stage("solving"));
            summary.iterations += report.steps;
            summary.residual = report.residual;
            summary.converged = report.residual <= tol;
            if (is_whole && options_.solver != LinearSolver::cg) summary.solver = LinearSolver::cholesky;
            if (is_whole || summary.converged) return summary;
        }
    }

    const Context::Impl& context_;
    const Communicator& ranks_;
    const Backend& backend_;
    const TrainingRows& rows_;
    const KernelRidgeOptions& options_;
    RandomBits bits_;           ///< The same on every rank.
    std::vector<Index> drawn_;  ///< This rank's rows among the centres.
    Matrix centres_;
    RegressionData some_data_;
    RandomBits sample_bits_{bits_() + ranks_.rank()};
};

}  // namespace

KernelRidgeModel fit_on_centres(const Context& context, MatrixView x, MatrixView y, const KernelRidgeOptions& options,
                                std::span<const double> sample_weight) {
    const Communicator& ranks = *context.impl().communicator;
    require_target_per_row(x.rows(), y.rows());
    check_sample_weights(sample_weight, x.rows());
    const ShardedShape shape = sharded_shape(ranks, x, "X");
    sharded_shape(ranks, y, "y");
    require(shape.rows > 0 && x.cols() > 0 && y.cols() > 0,
            "there are {} rows, {} features and {} targets, and a fit needs at least one of each", shape.rows, x.cols(),
            y.cols());
    const Index weighted_rows = ranks.total(x.rows() - std::ranges::count(sample_weight, 0.0));
    require(weighted_rows > 0, "every sample weight is zero: some rows need a positive weight");
    const MatrixView given = options.centers.value_or(MatrixView());
    require(!options.centers || given.cols() == x.cols(), "centers has {} features, but X has {}", given.cols(),
            x.cols());

    const Index centres = options.center_count ? std::min(*options.center_count, weighted_rows) : given.rows();
    const double pairs = static_cast<double>(shape.rows) * static_cast<double>(centres);
    const double pass_cost = 2 * pairs * operations_per_pair(options.kernel, x.cols(), y.cols());
    // Loading the GPU's libraries takes several times as long as starting it, so only a few passes count.
    const auto backend = context.impl().backend_for(
        {2 * pass_cost + std::pow(static_cast<double>(centres), 3), common_space({x, y, given})});
    const Index factor_bytes = NystromSystem::factor_bytes(centres);
    require_room(*backend, factor_bytes, fmt::format("a fit on {} centres", centres));
    const TrainingRows rows(*backend, x, y, sample_weight, backend->memory_budget() / 2 - factor_bytes);
    return KernelRidgeModel(NystromFit(context.impl(), *backend, rows, options, shape.dtype).run());
}

}  // namespace mercer
