#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "mercer/network.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "models/net/layout.hpp"

namespace mercer {
namespace {

void check_classes(const NetParts& parts, bool classifies) {
    const NetShape& shape = parts.shape;
    const Index classes = std::ssize(parts.classes);
    if (!classifies) {
        require(classes == 0 && (shape.link == OutputLink::identity || shape.link == OutputLink::exp),
                "a regressor has no classes, and the identity or the exponential as its link");
        require(shape.convolutions.empty(), "a regressor has no convolutions");
        return;
    }
    const bool is_binary = shape.link == OutputLink::logistic && shape.outputs == 1;
    require((shape.link == OutputLink::logistic || shape.link == OutputLink::softmax) && classes >= 2 &&
                classes == (is_binary ? 2 : shape.outputs),
            "a classifier of {} classes cannot have this link and {} outputs", classes, shape.outputs);
    require_ascending_classes(parts.classes);
}

void check_optimizer(const NetParts& parts) {
    const OptimizerState& state = parts.optimizer;
    const Matrix& weights = parts.weights;
    constexpr Index most = Index{1} << 62;
    const auto [low, high] =
        std::minmax({state.steps, state.epochs, state.stalls, state.cuts, parts.history.rows_seen});
    require(low >= 0 && high < most, "the optimiser's counts are out of range");
    if (state.moments.rows() == 0) return;
    require(state.moments.space().is_host() && state.moments.rows() <= 2 && state.moments.cols() == weights.cols(),
            "the optimiser's moments must be at most 2 × {} and on the host", weights.cols());
}

const LayerPlan& layer_of(const NetLayout& layout, Index layer) {
    require(layer >= 0 && layer < std::ssize(layout.layers()), "the network has layers 0 to {}, not {}",
            layout.layers().size() - 1, layer);
    return layout.layers()[layer];
}

}  // namespace

NetModel::NetModel(NetParts parts, bool classifies) {
    const NetLayout layout(parts.shape);
    check_classes(parts, classifies);
    require(parts.weights.space().is_host() && parts.weights.rows() == 1 && parts.weights.cols() == layout.size(),
            "the weights must be 1 × {} and on the host, but are {} × {}", layout.size(), parts.weights.rows(),
            parts.weights.cols());
    require_finite_rows(reshaped(parts.weights.view(), layout.size(), 1), "the list of weights");
    check_optimizer(parts);
    parts_ = std::make_shared<const NetParts>(std::move(parts));
}

Index NetModel::layers() const { return std::ssize(parts_->shape.convolutions) + std::ssize(parts_->shape.hidden) + 1; }

MatrixView NetModel::weights(Index layer) const {
    return layer_of(NetLayout(parts_->shape), layer).weights_in(parts_->weights.view());
}

MatrixView NetModel::biases(Index layer) const {
    return layer_of(NetLayout(parts_->shape), layer).biases_in(parts_->weights.view());
}

}  // namespace mercer
