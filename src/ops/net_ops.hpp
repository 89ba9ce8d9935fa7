#pragma once

#include <array>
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

inline constexpr int most_deferred_patterns = 32;

/// Plain SGD on n patterns, one after another, for a net with one hidden layer whose weights W do not move meanwhile.
/// Pattern s would turn W into k W + x_sᵀ d_s, where k = 1 - shrink, so pattern t sees exactly
///
///     x_t W_t = k^t x_t W + Σ_{s<t} k^(t-1-s) (x_s·x_t) d_s.
struct PatternGroup {
    MutableMatrixView hidden;  ///< Row t is x_t W, and becomes k^(n-1-t) d_t.
    MatrixView gram;           ///< x_s·x_t
    MatrixView labels;         ///< As `score_row` takes them.
    MutableMatrixView hidden_biases;
    Layer output;
    Activation activation;
    Head head;
    double rate;
    double shrink;
    std::array<double, most_deferred_patterns + 1> keeps;  ///< k^0, k^1, ...
    double* losses;                                        ///< One for each pattern, from before its step.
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
    /// in_deltas = deltas Wᵀ, times the slope of the activation that gave `in`.
    virtual void backward(MatrixView deltas, const Layer& layer, Activation activation, MatrixView in,
                          MutableMatrixView in_deltas) const = 0;
    /// The gradient is inᵀ deltas for the weights, and the sum of the rows of `deltas` for the biases.
    virtual void add_gradient(MatrixView in, MatrixView deltas, Blend blend, const Layer& out) const = 0;
    /// `update_weight` on a row of weights, of which the first `penalised` bear the penalty.
    virtual void update(const StepRule& rule, MatrixView gradient, Index penalised, MutableMatrixView weights,
                        MutableMatrixView moments) const = 0;

    /// `score_row`, `apply_link` and `likeliest` on each row of `sums`.
    virtual void score(Head head, MatrixView labels, double factor, MutableMatrixView sums, double* losses) const = 0;
    virtual void link(OutputLink link, MutableMatrixView sums) const = 0;
    virtual void decide(MatrixView sums, std::int32_t* classes) const = 0;

    /// The most patterns that `run_patterns` takes for such a net, or 0 if it cannot take the net.
    virtual Index deferred_patterns(DType dtype, Index hidden, Index outputs) const = 0;
    virtual void run_patterns(const PatternGroup& group) const = 0;

    /// A row of `patches` for each window of each image.
    virtual void unfold(const Windows& windows, MatrixView images, MutableMatrixView patches) const = 0;
    /// The adjoint, times the slope of the activation that gave `images`.
    virtual void fold(const Windows& windows, MatrixView patch_deltas, Activation activation, MatrixView images,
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
