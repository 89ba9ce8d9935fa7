#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>

#include "core/checks.hpp"
#include "models/net/solvers.hpp"
#include "models/net/stepper.hpp"
#include "ops/device/vectors.hpp"

namespace mercer {
namespace {

bool has_planned_end(const NetOptions& options) {
    return options.learning_rate == Schedule::step || options.learning_rate == Schedule::cosine;
}

double rate_of_next_epoch(const NetOptions& options, const NetParts& parts) {
    const OptimizerState& state = parts.optimizer;
    const bool is_sgd = options.solver == NetSolver::sgd;
    const double rate = options.learning_rate_init;
    switch (options.learning_rate) {
        case Schedule::invscaling:
            return is_sgd && state.epochs > 0 ? rate / std::pow(parts.history.rows_seen + 1, options.power_t) : rate;
        case Schedule::adaptive:
            return rate / std::pow(5, state.cuts);
        case Schedule::step:
            return rate * std::pow(options.decay, std::floor(static_cast<double>(state.epochs) / options.decay_every));
        case Schedule::cosine:
            return rate * (1 + std::cos(std::numbers::pi * state.epochs / options.max_iter)) / 2;
        default:
            return rate;
    }
}

class Descent {
public:
    Descent(NetTraining& training, NumpyRandom& random, NetParts& parts)
        : training_(training),
          options_(training.options),
          random_(random),
          parts_(parts),
          history_(parts.history),
          first_weights_(Matrix::copy_of(parts.weights)),
          order_(training.examples.training) {
        history_.iterations = 0;
        history_.converged = false;
    }

    void run(Checkpoint& checkpoint) {
        if (!checkpoint.state().empty()) restore(checkpoint.state());
        Stepper stepper(training_, parts_.optimizer);
        const Index epochs = options_.incremental ? 1 : options_.max_iter;
        double half_squares = training_.half_squares();
        while (history_.iterations < epochs && !history_.converged) {
            const double loss = run_epoch(stepper, epochs);
            const double penalty = training_.penalty() * std::exchange(half_squares, training_.half_squares());
            refuse_divergence(std::isfinite(half_squares) ? loss : infinity);
            // Each step bears the penalty once.
            const Index rows = training_.examples.total_rows;
            record(loss + penalty * static_cast<double>(divide_up(rows, training_.batch_size)) / rows);
            if (checkpoint.is_due()) {
                stepper.store(parts_.optimizer);
                checkpoint.save(state());
            }
        }
        history_.converged |= options_.incremental || has_planned_end(options_);
        stepper.store(parts_.optimizer);
        if (options_.early_stopping) {
            training_.backend.copy(parts_.weights, training_.network.weights());
        } else {
            keep_weights();
        }
    }

private:
    void keep_weights() { training_.backend.copy(training_.network.weights(), parts_.weights.mutable_view()); }

    /// As scikit-learn does, it permutes the last epoch's order.
    void shuffle() {
        if (options_.shuffle) random_.shuffle(order_);
    }

    double run_epoch(Stepper& stepper, Index epochs) {
        shuffle();
        const auto rank = static_cast<std::uint64_t>(training_.context.communicator->rank());
        const std::uint64_t first_image = scrambled(rank << 32 | options_.seed) + history_.rows_seen;
        return stepper.run_epoch(order_, rate_of_next_epoch(options_, parts_), first_image, [&](double fraction) {
            training_.context.report("training", (static_cast<double>(history_.iterations) + fraction) / epochs);
        });
    }

    /// Adam's steps are bounded, so its loss can explode and yet stay finite.
    void refuse_divergence(double loss) {
        constexpr double growth = 1e6;
        const double of_plain_answer = training_.classifies ? 1 : 1 + training_.examples.mean_square_target();
        if (std::isfinite(loss) && loss <= growth * of_plain_answer) return;
        if (std::isfinite(loss) && loss <= growth * first_loss()) return;
        throw InvalidArgument(fmt::format(
            "training diverged in epoch {}, with a loss of {:.3g}: lower learning_rate_init, which is {}, or scale the "
            "features{} to a deviation near 1",
            history_.iterations + 1, loss, options_.learning_rate_init, training_.classifies ? "" : " and the target"));
    }

    double first_loss() {
        if (!first_loss_) {
            const Backend& backend = training_.backend;
            Matrix reached(first_weights_.dtype(), 1, first_weights_.cols());
            backend.copy(training_.network.weights(), reached.mutable_view());
            backend.copy(first_weights_, training_.network.weights());
            first_loss_ = training_.mean_loss();
            backend.copy(reached, training_.network.weights());
        }
        return *first_loss_;
    }

    /// Ends an epoch, and decides whether to go on.
    void record(double loss) {
        OptimizerState& state = parts_.optimizer;
        double gain = infinity;
        if (options_.early_stopping) {
            const double score = training_.validation_score();
            for (const double earlier : history_.validation_scores) gain = std::min(gain, score - earlier);
            history_.validation_scores.push_back(score);
            if (gain > 0) keep_weights();
        } else {
            for (const double earlier : history_.loss_curve) gain = std::min(gain, earlier - loss);
        }
        const double unit = options_.early_stopping ? 1 : training_.loss_unit();
        state.stalls = gain < options_.tol * unit ? state.stalls + 1 : 0;
        ++state.epochs;
        ++history_.iterations;
        history_.loss_curve.push_back(history_.loss = loss);
        history_.rows_seen += training_.examples.total_rows;

        if (state.stalls <= options_.n_iter_no_change) return;
        constexpr double least_rate = 1e-6;
        const bool adapts = options_.learning_rate == Schedule::adaptive && options_.solver == NetSolver::sgd;
        if (adapts && rate_of_next_epoch(options_, parts_) > least_rate) {
            ++state.cuts;
            state.stalls = 0;
        } else {
            history_.converged = options_.early_stopping || !has_planned_end(options_);
        }
    }

    std::array<Index*, 6> counts() {
        OptimizerState& state = parts_.optimizer;
        return {&state.steps, &state.epochs, &state.stalls, &state.cuts, &history_.iterations, &history_.rows_seen};
    }

    CheckpointState state() {
        const Vectors vectors(training_.backend);
        std::vector<double> numbers = {history_.converged ? 1.0 : 0.0};
        for (const Index* count : counts()) numbers.push_back(static_cast<double>(*count));
        return {{"counts", numbers},
                {"weights", vectors.values_of(training_.network.weights())},
                {"best_weights", options_.early_stopping ? vectors.values_of(parts_.weights) : std::vector<double>()},
                {"moments", vectors.values_of(parts_.optimizer.moments)},
                {"loss_curve", history_.loss_curve},
                {"validation_scores", history_.validation_scores}};
    }

    void restore(const CheckpointState& saved) {
        const auto load = [&](const char* name, MutableMatrixView to) {
            const std::vector<double>& values = saved.at(name);
            require(std::ssize(values) == to.rows() * to.cols(), "the checkpoint's {} do not fit the network", name);
            training_.backend.copy({values.data(), to.rows(), to.cols()}, to);
        };
        load("weights", training_.network.weights());
        if (options_.early_stopping) load("best_weights", parts_.weights.mutable_view());
        parts_.optimizer.moments = Matrix(parts_.weights.dtype(), moments_of(options_), parts_.weights.cols());
        load("moments", parts_.optimizer.moments.mutable_view());

        const std::vector<double>& numbers = saved.at("counts");
        history_.converged = numbers.at(0) != 0;
        for (std::size_t i = 0; i < counts().size(); ++i) *counts()[i] = static_cast<Index>(numbers.at(1 + i));
        history_.loss_curve = saved.at("loss_curve");
        history_.validation_scores = saved.at("validation_scores");
        history_.loss = history_.loss_curve.back();
        for (Index epoch = 0; epoch < history_.iterations; ++epoch) shuffle();
    }

    NetTraining& training_;
    const NetOptions& options_;
    NumpyRandom& random_;
    NetParts& parts_;  ///< With early stopping, its weights are the best so far.
    NetHistory& history_;
    Matrix first_weights_;
    std::optional<double> first_loss_;
    std::vector<Index> order_;
};

}  // namespace

void descend(NetTraining& training, NumpyRandom& random, Checkpoint& checkpoint, NetParts& parts) {
    Descent(training, random, parts).run(checkpoint);
}

}  // namespace mercer
