#pragma once

#include "models/net/training.hpp"

namespace mercer {

/// How many numbers the optimiser keeps for each weight.
int moments_of(const NetOptions& options);

/// Whether the steps are those of a `PatternRun`.
bool is_pattern_run(const NetShape& shape, const NetOptions& options);

/// Takes the steps of SGD or Adam, on the device and without waiting for it.
class Stepper {
public:
    /// It continues from `state` if that suits the optimiser.
    Stepper(NetTraining& training, const OptimizerState& state);

    /// One pass over this rank's rows in that order. Returns the mean over all ranks of each row's loss before its
    /// step.
    double run_epoch(std::span<const Index> order, double rate, std::uint64_t first_image,
                     const std::function<void(double)>& progress);

    void store(OptimizerState& state) const;

private:
    /// `all_rows` counts those of every rank. Their losses are kept from index `first`.
    void step(const Group& batch, Index all_rows, Index first, double rate);
    StepRule next_rule(double rate, Index all_rows) const;
    /// A step for each row.
    void run_patterns(const Group& patterns, double rate);

    NetTraining& training_;
    Index steps_ = 0;
    /// A larger batch is taken in pieces, so that it can be stopped.
    Index rows_at_once_ = 0;
    /// Whether a product can add straight into the weights.
    bool direct_ = false;
    bool runs_patterns_ = false;
    Matrix gradient_;
    Matrix moments_;
};

}  // namespace mercer
