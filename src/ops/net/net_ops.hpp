#pragma once

#include <cstdint>

#include "core/elements.hpp"
#include "math/net_image_rules.hpp"
#include "math/net_rules.hpp"
#include "mercer/matrix.hpp"

namespace mercer {

/// An inputs × outputs matrix, and a row of biases.
struct Layer {
    MutableMatrixView weights;
    MutableMatrixView biases;
};

/// A gradient g is stored as out = factor × g + keep × out, where a `keep` of 0 ignores what `out` held.
struct Blend {
    double factor = 1;
    double keep = 0;
};

/// The arguments of `score_row` for some rows, and a place for the loss of each.
struct Scoring {
    Head head;
    MatrixView labels;
    double factor;
    double* losses;
};

/// A net's last hidden layer, if that is dense, and its output layer.
struct TopLayers {
    Layer hidden;
    Activation activation;
    Layer output;
};

/// Room for what a batch leaves in the top layers, and where their gradients go.
struct TopStep {
    MutableMatrixView values;
    MutableMatrixView spare;  ///< Working memory as wide as `values`, with any number of rows.
    MutableMatrixView deltas;
    MutableMatrixView sums;
    MutableMatrixView in_deltas;  ///< Empty if no layer lies below.
    Blend blend;
    Layer hidden_gradient;
    Layer output_gradient;
};

inline constexpr int most_deferred_patterns = 32;

/// Plain SGD on the rows of `x`, one after another, for a net with one hidden layer. Pattern s turns that layer's
/// weights W into k W + x_sᵀ d_s, where k = 1 - shrink. Such steps may be deferred, since pattern t sees exactly
///
///     x_t W_t = k^(t-r) x_t W_r + Σ_{r≤s<t} k^(t-1-s) (x_s·x_t) d_s.
struct PatternRun {
    MatrixView x;
    TopLayers layers;
    Scoring scoring;  ///< Its factor is minus the rate. Each loss is from before the pattern's step.
    double shrink;
};

/// A network's steps. Views are contiguous, not empty, on the device and of one type. Sums have a fixed order.
class NetOps {
public:
    virtual ~NetOps() = default;

    /// The bytes of rows and activations that are best worked on at once.
    virtual Index group_bytes() const = 0;
    virtual double sum_of_squares(MatrixView values) const = 0;

    /// out = activation(in W + b).
    virtual void forward(MatrixView in, const Layer& layer, Activation activation, MutableMatrixView out) const = 0;
    /// in_deltas = deltas Wᵀ, times the derivative of the activation that gave `in`.
    virtual void backward(MatrixView deltas, const Layer& layer, Activation activation, MatrixView in,
                          MutableMatrixView in_deltas) const = 0;
    /// The gradient is inᵀ deltas for the weights, and the sum of the rows of `deltas` for the biases.
    virtual void add_gradient(MatrixView in, MatrixView deltas, Blend blend, const Layer& out) const = 0;
    /// `update_weight` on a row of weights, of which the first `penalised` bear the penalty.
    virtual void update(const StepRule& rule, MatrixView gradient, Index penalised, MutableMatrixView weights,
                        MutableMatrixView moments) const = 0;

    /// `score_row` on each row of `sums`.
    virtual void score(const Scoring& scoring, MutableMatrixView sums) const = 0;

    /// These two are made of the steps above, unless a back end fuses them. `values` is working memory.
    virtual void forward_top(MatrixView in, const TopLayers& top, MutableMatrixView values,
                             MutableMatrixView sums) const;
    virtual void train_top(MatrixView in, const TopLayers& top, const Scoring& scoring, const TopStep& step) const;

    virtual bool can_run_patterns(Index hidden, Index outputs) const = 0;
    /// It may take `most_deferred_patterns` numbers for each row, and a copy of the weights, as working memory.
    virtual void run_patterns(const PatternRun& run) const = 0;

    /// im2col: a row of `patches` for each window of each image.
    virtual void im2col(const Windows& windows, MatrixView images, MutableMatrixView patches) const = 0;
    /// The adjoint, times the derivative of the activation that gave `images`.
    virtual void col2im(const Windows& windows, MatrixView patch_deltas, Activation activation, MatrixView images,
                        MutableMatrixView deltas) const = 0;

    // Images are numbered from `first`. Their fields of displacements have a row for each line of an image, in which
    // each image has a run of steps down and then a run of steps to the right.

    virtual void fill_noise(const ImageShape& shape, std::uint64_t first, MutableMatrixView fields) const = 0;
    virtual void fill_affine(const ImageShape& shape, std::uint64_t first, const AffineLimits& limits,
                             MutableMatrixView fields) const = 0;
    virtual void displace(const ImageShape& shape, MatrixView images, MatrixView fields,
                          MutableMatrixView out) const = 0;
};

/// The first rows × cols elements of a contiguous view, in that shape.
template <class Void>
BasicMatrixView<Void> reshaped(BasicMatrixView<Void> view, Index rows, Index cols) {
    return {view.data(), view.dtype(), rows, cols, cols, 1, view.space()};
}

}  // namespace mercer
