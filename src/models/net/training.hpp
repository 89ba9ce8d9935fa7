#pragma once

#include "models/net/feed.hpp"
#include "models/net/network.hpp"

namespace mercer {

/// One fit's rows and network on a device, and what can be measured of them. Every rank calls each measure.
class NetTraining {
public:
    /// `state_rows` is how many copies of the weights the solver adds. The arguments must outlive this.
    NetTraining(const Context::Impl& context, const Backend& backend, const NetLayout& layout, const Examples& examples,
                const NetTargets& targets, const NetOptions& options, MatrixView weights, Index state_rows);

    const Context::Impl& context;
    const Backend& backend;
    const NetLayout& layout;
    const Examples& examples;
    const NetOptions& options;
    const Head head;
    const bool classifies;
    const Index batch_size;
    const Index group_rows;
    Feed feed;
    Network network;

    /// alpha, for sample weights whose mean is 1.
    double penalty() const { return options.alpha / examples.mean_weight; }
    /// Σ W² / 2 without the biases. It is not finite if any weight or bias is not.
    double half_squares();
    /// What `tol` is relative to: 1, as in scikit-learn, unless a regressor's targets deviate by less than 0.1.
    double loss_unit() const;

    /// Takes `factor` times the rows' derivatives, and keeps their losses from index `first`.
    Scoring scoring(const Group& rows, double factor, Index first = 0);
    /// Waits for the first `count` losses, and adds them up on this rank.
    double sum_of_losses(Index count) const;
    /// Replaces each rank's part of a gradient by the total.
    void add_across_ranks(MutableMatrixView gradient) const;

    /// Over the training rows, without the penalty. Its gradient goes to `gradient`, unless that is empty.
    double mean_loss(MutableMatrixView gradient = {});
    /// Accuracy or R² on the held rows.
    double validation_score();
    /// Whether a sample of the training rows has several targets, but gets one answer.
    bool has_collapsed();

private:
    /// Calls `use(row, answers)` on the host.
    void for_each_answer(std::span<const Index> rows, const std::function<void(Index, const double*)>& use);

    Matrix losses_;
};

}  // namespace mercer
