#include "models/net/network.hpp"

#include "ops/device/tasks.hpp"

namespace mercer {
namespace {

MutableMatrixView first_rows(Matrix& matrix, Index count) { return matrix.mutable_view().row_range(0, count); }

}  // namespace

Network::Network(const Backend& backend, const NetLayout& layout, MatrixView weights, DType dtype, Index most_rows,
                 bool reads_sparse)
    : backend_(backend),
      layout_(layout),
      most_rows_(most_rows),
      lower_(layout.layers().size() - (std::ssize(layout.shape().hidden) > (reads_sparse ? 1 : 0) ? 2 : 0)),
      weights_(backend.scratch_matrix(dtype, 1, layout.size())) {
    backend.copy(weights, weights_.mutable_view());
    for (const LayerPlan& layer : layout.layers()) values_.push_back(allocate(layer));
}

Network::Values Network::allocate(const LayerPlan& layer) const {
    const auto matrix = [&](Index cols) {
        return backend_.scratch_matrix(weights_.dtype(), most_rows_ * layer.places(), cols);
    };
    return {layer.windows ? matrix(layer.inputs) : Matrix(), matrix(layer.outputs)};
}

MatrixView Network::input_of(std::size_t l, const NetInput& x) const {
    return l == 0 ? x.dense() : reshaped(values_[l - 1].outputs.view(), x.rows(), layout_.layers()[l - 1].width());
}

MutableMatrixView Network::input_deltas_of(std::size_t l, Index rows) {
    if (l == 0) return {};
    return reshaped(deltas_[l - 1].outputs.mutable_view(), rows, layout_.layers()[l - 1].width());
}

TopLayers Network::top() {
    return {layout_.layers()[lower_].in(weights()), layout_.shape().activation, layout_.layers().back().in(weights())};
}

MutableMatrixView Network::forward(const NetInput& x) {
    const MutableMatrixView sums = first_rows(values_.back().outputs, x.rows());
    forward_lower(x);
    if (lower_ < values_.size()) {
        backend_.nets().forward_top(input_of(lower_, x), top(), first_rows(values_[lower_].outputs, x.rows()), sums);
    }
    return sums;
}

void Network::train(const NetInput& x, const Scoring& scoring, Blend blend, MutableMatrixView out) {
    if (deltas_.empty()) {
        for (std::size_t l = 0; l + 1 < values_.size(); ++l) deltas_.push_back(allocate(layout_.layers()[l]));
        deltas_.push_back(values_.back());
    }
    const MutableMatrixView sums = first_rows(values_.back().outputs, x.rows());
    forward_lower(x);
    if (lower_ < values_.size()) {
        backend_.nets().train_top(
            input_of(lower_, x), top(), scoring,
            {.values = first_rows(values_[lower_].outputs, x.rows()),
             .spare = values_[lower_].outputs.mutable_view().row_range(x.rows(), most_rows_ - x.rows()),
             .deltas = first_rows(deltas_[lower_].outputs, x.rows()),
             .sums = sums,
             .in_deltas = input_deltas_of(lower_, x.rows()),
             .blend = blend,
             .hidden_gradient = layout_.layers()[lower_].in(out),
             .output_gradient = layout_.layers().back().in(out)});
    } else {
        backend_.nets().score(scoring, sums);
    }
    backward_lower(x, blend, out);
}

void Network::forward_lower(const NetInput& x) {
    const NetOps& ops = backend_.nets();
    for (std::size_t l = 0; l < lower_; ++l) {
        const LayerPlan& layer = layout_.layers()[l];
        const Index places = x.rows() * layer.places();
        const Activation activation = l + 1 < values_.size() ? layout_.shape().activation : Activation::identity;
        const MutableMatrixView out = first_rows(values_[l].outputs, places);
        if (l == 0 && x.sparse() != nullptr) {
            backend_.run(
                tasks::SparseForward{x.sparse()->rows.view(), x.first(), layer.in(weights()), activation, out});
            continue;
        }
        MatrixView in = input_of(l, x);
        if (layer.windows) {
            ops.im2col(*layer.windows, in, first_rows(values_[l].patches, places));
            in = first_rows(values_[l].patches, places);
        }
        ops.forward(in, layer.in(weights()), activation, out);
    }
}

void Network::backward_lower(const NetInput& x, Blend blend, MutableMatrixView out) {
    const NetOps& ops = backend_.nets();
    const Activation activation = layout_.shape().activation;
    for (std::size_t l = lower_; l-- > 0;) {
        const LayerPlan& layer = layout_.layers()[l];
        const Index places = x.rows() * layer.places();
        const MatrixView deltas = first_rows(deltas_[l].outputs, places);
        if (l == 0 && x.sparse() != nullptr) {
            backend_.run(tasks::SparseGradient{x.sparse()->features.view(), x.first(), deltas, blend, layer.in(out)});
            continue;
        }
        const MatrixView input = input_of(l, x);
        const MatrixView in = layer.windows ? MatrixView(first_rows(values_[l].patches, places)) : input;
        // The deltas pass through the weights before those can move.
        if (l > 0) {
            const MutableMatrixView below = input_deltas_of(l, x.rows());
            if (layer.windows) {
                const MutableMatrixView patches = first_rows(deltas_[l].patches, places);
                ops.backward(deltas, layer.in(weights()), Activation::identity, in, patches);
                ops.col2im(*layer.windows, patches, activation, input, below);
            } else {
                ops.backward(deltas, layer.in(weights()), activation, in, below);
            }
        }
        ops.add_gradient(in, deltas, blend, layer.in(out));
    }
}

}  // namespace mercer
