#pragma once

#include <vector>

#include "models/net/layout.hpp"
#include "ops/backend.hpp"

namespace mercer {

/// A net's weights on one device, with room for the activations of `most_rows` rows.
class Network {
public:
    /// `weights` is copied. `layout` and `backend` must outlive this.
    Network(const Backend& backend, const NetLayout& layout, MatrixView weights, DType dtype, Index most_rows);

    MutableMatrixView weights() { return weights_.mutable_view(); }

    /// The output layer's sums for the rows of `x`, which is contiguous and on the device.
    MutableMatrixView forward(MatrixView x);
    /// Once the caller has replaced those sums by a loss's derivatives, blends its gradient into `out`, which is laid
    /// out as the weights, and may be them.
    void backward(MatrixView x, Blend blend, MutableMatrixView out);

private:
    /// Each has a row for each place of each row of `x`. Only a convolution has patches.
    struct Values {
        Matrix patches;
        Matrix outputs;
    };

    Values allocate(const LayerPlan& layer) const;
    /// What layer `l` reads, with a row for each row of `x`.
    MatrixView input_of(std::size_t l, MatrixView x) const;

    const Backend& backend_;
    const NetLayout& layout_;
    Index most_rows_;
    Matrix weights_;
    std::vector<Values> values_;
    std::vector<Values> deltas_;  ///< Made on first use.
};

}  // namespace mercer
