#include <cmath>

#include "core/checks.hpp"
#include "models/net/solvers.hpp"
#include "solvers/optimize/lbfgs.hpp"

namespace mercer {

void minimise_by_lbfgs(NetTraining& training, Checkpoint& checkpoint, NetParts& parts) {
    const Backend& backend = training.backend;
    const NetOptions& options = training.options;
    const MutableMatrixView weights = training.network.weights();
    const Index penalised = training.layout.penalised();
    const double penalty = training.penalty() / static_cast<double>(training.examples.total_rows);
    const double rounding = epsilon_of(weights.dtype());

    const Vectors vectors(backend);
    Matrix x = vectors.copy_of(transposed(weights));
    std::vector<double>& losses = parts.history.loss_curve;
    const Index steps_before = std::ssize(losses);
    Index evaluations = 0;
    if (const CheckpointState& saved = checkpoint.state(); !saved.empty()) {
        x = vectors.column_of(saved.at("weights"));
        losses = saved.at("loss_curve");
        evaluations = static_cast<Index>(saved.at("evaluations").at(0));
    }
    const auto steps = [&] { return std::ssize(losses) - steps_before; };

    Matrix derivatives = backend.scratch_matrix(weights.dtype(), 1, weights.cols());
    double last_loss = 0;
    const auto objective = [&](MatrixView at, MutableMatrixView gradient) -> Evaluation {
        if (++evaluations > options.max_fun) return {infinity};
        backend.copy(transposed(at), weights);
        last_loss = training.mean_loss(derivatives.mutable_view()) + penalty * training.half_squares();
        backend.copy(transposed(derivatives.view()), gradient);
        backend.add_scaled(at.row_range(0, penalised), penalty, gradient.row_range(0, penalised));
        return {last_loss, rounding * last_loss};
    };
    const auto on_step = [&](Index /*iteration*/, double loss) {
        losses.push_back(loss);
        // The network holds the last point that was tried, which is nearly always the one that was taken.
        if (loss == last_loss && evaluations < options.max_fun && checkpoint.is_due()) {
            checkpoint.save({{"weights", vectors.values_of(weights)},
                             {"loss_curve", losses},
                             {"evaluations", {static_cast<double>(evaluations)}}});
        }
        training.context.report("training", static_cast<double>(steps()) / static_cast<double>(options.max_iter));
    };

    // SciPy's L-BFGS-B, and so scikit-learn, also stops at a gain of 1e7 roundings of a loss of 1. Small targets have
    // smaller losses.
    const double least_gain =
        2.2e-9 * (training.classifies ? 1 : std::min(1.0, training.examples.mean_square_target()));
    const LbfgsResult result = Lbfgs(vectors, x.rows())
                                   .minimise(objective, x.mutable_view(),
                                             {.max_iterations = options.max_iter - steps(),
                                              .gradient_tol = options.tol * std::sqrt(training.loss_unit()),
                                              .gain_tol = least_gain,
                                              .on_step = on_step});
    require(std::isfinite(result.reached.value), "the loss overflows at the first weights; scale X and y down");
    backend.copy(transposed(x.view()), weights);
    backend.copy(weights, parts.weights.mutable_view());
    parts.history.loss = result.reached.value;
    parts.history.iterations = steps();
    // A search that finds no lower point has met a kink of ReLU, or rounding: more steps would not help.
    parts.history.converged = evaluations <= options.max_fun && (result.converged || steps() < options.max_iter);
}

}  // namespace mercer
