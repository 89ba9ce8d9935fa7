#pragma once

#include <array>

#include "core/numeric.hpp"
#include "ops/net/net_ops.hpp"

// The vector loops behind `NetOps`. Each runs on the calling thread.

namespace mercer::cpu {

/// The n patterns of a run, from `first`, during which the hidden layer's weights W stand still.
struct PatternGroup {
    PatternRun run;
    std::array<double, most_deferred_patterns + 1> keeps;  ///< k^0, k^1, ...
    Index first = 0;
    MutableMatrixView hidden = {};  ///< Row t is x_t W, and becomes k^(n-1-t) d_t.
    MutableMatrixView gram = {};    ///< x_s·x_t
};

double add_squares(MatrixView values);
/// sums = activation(sums + biases).
void activate(MatrixView biases, Activation activation, MutableMatrixView sums);
void scale_by_derivatives(Activation activation, MatrixView values, MutableMatrixView deltas);
void add_rows(MatrixView rows, Blend blend, MutableMatrixView out);
void update_weights(const StepRule& rule, double penalty, MatrixView gradient, Range piece, MutableMatrixView weights,
                    MutableMatrixView moments);
void train_patterns(const PatternGroup& group);

void draw_noise(const ImageShape& shape, std::uint64_t first, Range images, MutableMatrixView fields);
void draw_affine(const ImageShape& shape, std::uint64_t first, const AffineLimits& limits, Range images,
                 MutableMatrixView fields);
void resample(const ImageShape& shape, MatrixView images, MatrixView fields, Range rows, MutableMatrixView out);

}  // namespace mercer::cpu
