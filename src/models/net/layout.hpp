#pragma once

#include <optional>
#include <vector>

#include "models/net/numpy_random.hpp"
#include "ops/net/net_ops.hpp"

namespace mercer {

/// A convolution is a dense layer that is applied to each window of its image.
struct LayerPlan {
    Index inputs = 0;
    Index outputs = 0;
    std::optional<Windows> windows = {};
    Index weights_at = 0;
    Index biases_at = 0;

    Index places() const { return windows ? Index{windows->lines} * windows->columns : 1; }
    /// The values that it makes of one row.
    Index width() const { return places() * outputs; }

    /// Its share of a row that is laid out as the weights.
    template <class Void>
    BasicMatrixView<Void> weights_in(BasicMatrixView<Void> row) const {
        return reshaped(row.col_range(weights_at, inputs * outputs), inputs, outputs);
    }
    template <class Void>
    BasicMatrixView<Void> biases_in(BasicMatrixView<Void> row) const {
        return reshaped(row.col_range(biases_at, outputs), 1, outputs);
    }
    Layer in(MutableMatrixView row) const { return {weights_in(row), biases_in(row)}; }
};

/// The sizes that follow from a shape.
class NetLayout {
public:
    /// Throws `InvalidArgument` if the shape is impossible or past a limit.
    explicit NetLayout(NetShape shape);

    const NetShape& shape() const { return shape_; }
    const std::vector<LayerPlan>& layers() const { return layers_; }
    /// All the weights, of which the first `penalised()` are not biases.
    Index size() const { return layers_.back().biases_at + shape_.outputs; }
    Index penalised() const { return layers_.front().biases_at; }

    /// Of one row's forward pass: the numbers that it leaves, and its multiply-adds.
    Index values_per_row() const;
    double operations_per_row() const;
    /// The same for a forward and a backward pass.
    double operations_per_trained_row() const { return 3 * operations_per_row(); }

    /// Normal with this deviation, or if that is 0 uniform by Glorot's rule.
    Matrix initial_weights(DType dtype, double deviation, NumpyRandom& random) const;

private:
    void add_convolutions();

    NetShape shape_;
    std::vector<LayerPlan> layers_;
};

/// `given`, checked, or if it is unset a square of one channel, or failing that one line.
ImageShape image_shape_for(const ImageShape& given, Index features);

}  // namespace mercer
