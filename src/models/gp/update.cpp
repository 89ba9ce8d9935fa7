// Adds rows to a fitted process.

#include <algorithm>

#include "core/checks.hpp"
#include "core/host_copy.hpp"
#include "core/retry.hpp"
#include "models/gp/gp_fit.hpp"
#include "models/gp/kept_inverse.hpp"
#include "models/input_checks.hpp"
#include "models/regression/expansion.hpp"
#include "models/results.hpp"

namespace mercer {
namespace {

/// Both are on the host.
Matrix stacked(MatrixView top, MatrixView bottom) {
    Matrix both(common_dtype(top.dtype(), bottom.dtype()), top.rows() + bottom.rows(), top.cols());
    copy_on_host(top, {}, both.mutable_view().row_range(0, top.rows()), 1);
    copy_on_host(bottom, {}, both.mutable_view().row_range(top.rows(), bottom.rows()), 1);
    return both;
}

std::vector<double> joined_alpha(const GaussianProcessParts& parts, std::vector<double> added, Index rows) {
    std::vector<double> all = parts.alpha;
    if (added.empty() || (all.size() == 1 && added == all)) {
        require(all.size() == 1, "the model has an alpha for each row, so the new rows need theirs too");
        return all;
    }
    require_one_or_each(added, "alpha", rows, "new rows");
    all.resize(parts.targets.rows(), double{all.front()});
    added.resize(rows, double{added.front()});
    all.insert(all.end(), added.begin(), added.end());
    return all;
}

/// Whether the targets were scaled by their own mean and deviation, which new rows change.
bool normalizes(const GaussianProcessModel& model) {
    const GaussianProcessParts& parts = model.parts();
    return model.parameters()["normalize_y"] == Value(true) ||
           std::ranges::any_of(parts.offsets, [](double offset) { return offset != 0; }) ||
           std::ranges::any_of(parts.scales, [](double scale) { return scale != 1; });
}

/// Sets the targets to the old ones and `added`, scaled as a fit on them all would scale them.
void append_targets(GaussianProcessParts& parts, MatrixView added, bool rescale) {
    const Index old_rows = parts.targets.rows();
    parts.targets = stacked(parts.targets, added);
    const MutableMatrixView y = parts.targets.mutable_view();
    if (!rescale) return;
    for (Index i = 0; i < old_rows; ++i) {
        for (Index r = 0; r < y.cols(); ++r) y.at<double>(i, r) = parts.offsets[r] + parts.scales[r] * y(i, r);
    }
    normalize_targets(y, parts);
}

GaussianProcessModel with_rows(const Context::Impl& context, const GaussianProcessModel& model, MatrixView x,
                               MatrixView y, const std::vector<double>& alpha) {
    // Updates come in runs, with deviations between them, and all of those share one factor.
    constexpr Index columns_to_come = 64;
    GaussianProcessParts parts = model.parts();
    const SolveTask task{parts.solver, columns_to_come, false, more_noise};
    const auto backend = backend_for_system(context, parts.targets.rows(), common_space({x, y}), task);
    RegressionData data(*backend, x, y);
    parts.alpha = joined_alpha(parts, alpha, x.rows());
    append_targets(parts, data.y, normalizes(model));
    data.x = stacked(parts.expansion.points, data.x);
    data.y = parts.targets;

    const std::shared_ptr<const KernelSystem> system =
        Observations{backend, std::make_shared<const Communicator>(), data.x, {}, parts.alpha}.system(
            {parts.expansion.kernel, parts.noise});
    const Vectors& vectors = system->vectors();
    const Matrix targets = vectors.copy_of(parts.targets);
    const MatrixView old_weights = model.parts().expansion.weights;
    const ProgressCallback progress = [&](double fraction) { context.report("updating", fraction); };
    Matrix weights;
    std::shared_ptr<const KernelInverse> inverse;
    const auto solve = [&](const std::shared_ptr<const KernelInverse>& chosen) {
        inverse = chosen;
        weights = vectors.filled(targets.rows(), targets.cols(), 0);
        backend->copy(old_weights, weights.mutable_view().row_range(0, old_weights.rows()));
        const double aim = std::max(parts.tol * data.varying_fraction(), std::min(parts.tol, 1e-12));
        const SolveReport report = inverse->solve(targets, weights.mutable_view(), aim, {.warm_start = true}, progress);
        parts.summary = {inverse->is_direct() ? LinearSolver::cholesky : LinearSolver::cg, report.steps,
                         report.residual, report.residual <= parts.tol, backend->name()};
        return parts.summary.converged;
    };
    if (const auto kept = kept_inverse(context, *backend, model)) inverse = kept->extended(system, progress);
    if (inverse) {
        solve(inverse);
    } else {
        with_inverse(system, task, progress, solve);
    }

    parts.likelihood.reset();
    if (const std::optional<double> log_determinant = inverse->exact_log_determinant()) {
        parts.likelihood = {
            gaussian_log_density(vectors.dot(targets, weights), *log_determinant, targets.rows(), targets.cols())};
    }
    parts.expansion = data.expansion(*backend, parts.expansion.kernel, data.x, weights);
    GaussianProcessModel updated(std::move(parts));
    keep_inverse(context, *backend, updated, system, inverse);
    return updated;
}

}  // namespace

GaussianProcessModel update(const Context& context, const GaussianProcessModel& model, MatrixView x, MatrixView y,
                            const std::vector<double>& alpha) {
    const GaussianProcessParts& parts = model.parts();
    require_trained_features(x.cols(), parts.expansion.points.cols());
    require(y.cols() == parts.targets.cols(), "y has {} targets, but the model has {}", y.cols(), parts.targets.cols());
    GaussianProcessModel updated =
        with_retries(context, [&](const Context& attempt) { return with_rows(attempt.impl(), model, x, y, alpha); });
    Parameters parameters = model.parameters();
    // The parts hold an alpha for each row, and the stored one would be too short.
    if (updated.parts().alpha.size() > 1) parameters.erase("alpha");
    attach_parameters(updated, std::move(parameters));
    return updated;
}

}  // namespace mercer
