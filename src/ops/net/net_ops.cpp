#include "ops/net/net_ops.hpp"

namespace mercer {

void NetOps::forward_top(MatrixView in, const TopLayers& top, MutableMatrixView values, MutableMatrixView sums) const {
    forward(in, top.hidden, top.activation, values);
    forward(values, top.output, Activation::identity, sums);
}

void NetOps::train_top(MatrixView in, const TopLayers& top, const Scoring& scoring, const TopStep& step) const {
    NetOps::forward_top(in, top, step.values, step.sums);
    score(scoring, step.sums);
    backward(step.sums, top.output, top.activation, step.values, step.deltas);
    add_gradient(step.values, step.sums, step.blend, step.output_gradient);
    if (!step.in_deltas.empty()) backward(step.deltas, top.hidden, top.activation, in, step.in_deltas);
    add_gradient(in, step.deltas, step.blend, step.hidden_gradient);
}

}  // namespace mercer
