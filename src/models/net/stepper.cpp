#include "models/net/stepper.hpp"

#include <algorithm>
#include <cmath>

namespace mercer {

int moments_of(const NetOptions& options) {
    return options.solver == NetSolver::adam ? 2 : options.momentum > 0 ? 1 : 0;
}

bool is_pattern_run(const NetShape& shape, const NetOptions& options) {
    return options.solver == NetSolver::sgd && options.momentum == 0 && options.batch_size == 1 &&
           shape.convolutions.empty() && shape.hidden.size() == 1;
}

Stepper::Stepper(NetTraining& training, const OptimizerState& state) : training_(training) {
    const Backend& backend = training.backend;
    const NetShape& shape = training.layout.shape();
    const DType dtype = training.network.weights().dtype();
    const int moments = moments_of(training.options);
    moments_ = backend.scratch_matrix(dtype, moments, training.layout.size());
    if (state.moments.rows() == moments) {
        backend.copy(state.moments, moments_.mutable_view());
        steps_ = state.steps;
    } else {
        backend.zero(moments_.mutable_view().data(), moments * moments_.cols() * size_of(dtype));
    }

    runs_patterns_ = training.examples.x.sparse() == nullptr && is_pattern_run(shape, training.options) &&
                     backend.nets().can_run_patterns(shape.hidden.front(), shape.outputs);
    const bool is_plain = moments == 0 && training.context.communicator->is_alone();
    constexpr Index fewest_rows_of_a_fast_product = 256;
    rows_at_once_ =
        std::max(static_cast<Index>(backend.operations_per_slice(dtype) / training.layout.operations_per_trained_row()),
                 fewest_rows_of_a_fast_product);
    // A penalty would be a factor on the weights so close to 1 that float32 loses it.
    direct_ = is_plain && training.options.alpha == 0 && training.batch_size <= rows_at_once_;
    if (!runs_patterns_ && !direct_) gradient_ = backend.scratch_matrix(dtype, 1, training.layout.size());
}

void Stepper::store(OptimizerState& state) const {
    state.moments = Matrix(moments_.dtype(), moments_.rows(), moments_.cols());
    training_.backend.copy(moments_, state.moments.mutable_view());
    state.steps = steps_;
}

double Stepper::run_epoch(std::span<const Index> order, double rate, std::uint64_t first_image,
                          const std::function<void(double)>& progress) {
    // Each rank gives every batch its share, so all take the same steps whatever their rows.
    const Index total = training_.examples.total_rows;
    const Index batch = training_.batch_size;
    const auto local_count = [&](Index of_all) {
        return static_cast<Index>(__int128_t{of_all} * std::ssize(order) / total);
    };
    const auto group_at = [&](Index number) {
        return piece_at(number * training_.group_rows, training_.group_rows, total);
    };
    std::vector<Index> cuts = {0};
    for (Index g = 0; g < divide_up(total, training_.group_rows); ++g) cuts.push_back(local_count(group_at(g).end()));

    double loss = 0;
    training_.feed.for_augmented_groups(order, cuts, first_image, [&](Index number, const Group& group) {
        const Range all = group_at(number);
        const Index stride = runs_patterns_ ? all.count : batch;
        for (Index at = all.first; at < all.end(); at += stride) {
            progress(static_cast<double>(at) / static_cast<double>(total));
            const Range taken = piece_at(at, stride, all.end());
            const Range rows{local_count(at) - cuts[number], local_count(taken.end()) - local_count(at)};
            if (runs_patterns_) {
                run_patterns(group, rate);
            } else {
                step(group.part(rows), taken.count, rows.first, rate);
            }
        }
        loss += training_.sum_of_losses(group.rows());
    });
    training_.context.communicator->sum({&loss, 1});
    return loss / static_cast<double>(total);
}

void Stepper::step(const Group& batch, Index all_rows, Index first, double rate) {
    Network& network = training_.network;
    ++steps_;
    if (batch.rows() == 0) training_.backend.fill(gradient_.mutable_view(), 0);
    for (Index at = 0; at < batch.rows(); at += rows_at_once_) {
        if (at > 0) {
            training_.backend.finish();
            training_.context.poll();
        }
        const Group piece = batch.part(piece_at(at, rows_at_once_, batch.rows()));
        const Scoring scoring = training_.scoring(piece, 1 / static_cast<double>(all_rows), first + at);
        if (direct_) return network.train(piece.x, scoring, {-rate, 1}, network.weights());
        network.train(piece.x, scoring, {.keep = at > 0 ? 1.0 : 0.0}, gradient_.mutable_view());
    }
    training_.add_across_ranks(gradient_.mutable_view());
    training_.backend.nets().update(next_rule(rate, all_rows), gradient_, training_.layout.penalised(),
                                    network.weights(), moments_.mutable_view());
}

StepRule Stepper::next_rule(double rate, Index all_rows) const {
    const NetOptions& options = training_.options;
    const double penalty = training_.penalty() / static_cast<double>(all_rows);
    if (options.solver == NetSolver::sgd) {
        return {moments_of(options), rate, penalty, options.momentum, options.nesterovs_momentum};
    }
    const double correction = std::sqrt(1 - std::pow(options.beta_2, steps_)) / (1 - std::pow(options.beta_1, steps_));
    return {2, rate * correction, penalty, options.beta_1, false, options.beta_2, options.epsilon};
}

void Stepper::run_patterns(const Group& patterns, double rate) {
    training_.backend.nets().run_patterns(
        {patterns.x.dense(), training_.network.top(), training_.scoring(patterns, -rate), rate * training_.penalty()});
    steps_ += patterns.rows();
}

}  // namespace mercer
