#pragma once

#include <vector>

#include "models/net/layout.hpp"
#include "models/net/net_input.hpp"
#include "ops/device/backend.hpp"

namespace mercer {

/// A net's weights on one device, with room for the activations of `most_rows` rows.
class Network {
public:
    /// `weights` is copied. `layout` and `backend` must outlive this.
    Network(const Backend& backend, const NetLayout& layout, MatrixView weights, DType dtype, Index most_rows,
            bool reads_sparse);

    MutableMatrixView weights() { return weights_.mutable_view(); }

    /// The output layer's sums for the rows of `x`.
    MutableMatrixView forward(const NetInput& x);
    /// Scores the rows, and blends the gradient into `out`, which is laid out as the weights, and may be them.
    void train(const NetInput& x, const Scoring& scoring, Blend blend, MutableMatrixView out);
    /// The last two layers, of a net whose last hidden layer is dense.
    TopLayers top();

private:
    /// Each has a row for each place of each row of `x`. Only a convolution has patches.
    struct Values {
        Matrix patches;
        Matrix outputs;
    };

    Values allocate(const LayerPlan& layer) const;
    /// What layer `l` reads, unless that is sparse, with a row for each row of `x`.
    MatrixView input_of(std::size_t l, const NetInput& x) const;
    /// Where the derivatives by that go. It is empty for the first layer.
    MutableMatrixView input_deltas_of(std::size_t l, Index rows);
    void forward_lower(const NetInput& x);
    void backward_lower(const NetInput& x, Blend blend, MutableMatrixView out);

    const Backend& backend_;
    const NetLayout& layout_;
    Index most_rows_;
    std::size_t lower_;  ///< The layers below `top()`, or all if there is none.
    Matrix weights_;
    std::vector<Values> values_;
    std::vector<Values> deltas_;  ///< Made on first use.
};

}  // namespace mercer
