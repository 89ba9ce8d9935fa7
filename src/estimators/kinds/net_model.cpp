#include "estimators/kinds/net_model.hpp"

#include <algorithm>

#include "models/net/prediction.hpp"

namespace mercer::estimators {
namespace {

constexpr std::array<std::string_view, 4> link_names = {"identity", "exp", "logistic", "softmax"};

template <class Triple>
Triple triple_from(const Value& value) {
    const Value::List& list = value.list();
    if (list.size() != 3) throw FormatError("its network has a shape that is not three numbers");
    return {list[0].integer(), list[1].integer(), list[2].integer()};
}

void name_layers(PartList& part, const NetShape& shape) {
    part.scalars.update(
        {{"image", to_value(shape.image)}, {"convolutions", to_value(shape.convolutions)}, {"hidden", shape.hidden}});
}

void name_layers(const PartReader& part, NetShape& shape) {
    shape.image = triple_from<ImageShape>(part.scalar("image"));
    for (const Value& layer : part.scalar("convolutions").list())
        shape.convolutions.push_back(triple_from<ConvLayer>(layer));
    for (const Value& units : part.scalar("hidden").list()) shape.hidden.push_back(units.integer());
}

}  // namespace

Value to_value(const ImageShape& image) { return std::vector{image.height, image.width, image.channels}; }

Value to_value(const std::vector<ConvLayer>& layers) {
    Value::List list;
    for (const auto& [maps, size, stride] : layers) list.emplace_back(std::vector{maps, size, stride});
    return list;
}

template <class Typed>
template <class Visitor>
void NetOf<Typed>::name_parts(Visitor& part, PartsFor<Visitor, NetParts> model) {
    name_layers(part, model.shape);
    part("features", model.shape.features);
    part("outputs", model.shape.outputs);
    part("activation", model.shape.activation, activation_names);
    part("link", model.shape.link, link_names);
    part("weights", model.weights);
    part("classes", model.classes);
    part("loss_curve", model.history.loss_curve);
    part("validation_scores", model.history.validation_scores);
    part("loss", model.history.loss);
    part("iterations", model.history.iterations);
    part("rows_seen", model.history.rows_seen);
    part("converged", model.history.converged);
    part("collapsed", model.history.collapsed);
    part("device", model.history.device);
    part("moments", model.optimizer.moments);
    part("steps", model.optimizer.steps);
    part("epochs", model.optimizer.epochs);
    part("stalls", model.optimizer.stalls);
    part("cuts", model.optimizer.cuts);
}

template <class Typed>
Signature NetOf<Typed>::signature() const {
    const NetParts& fitted = this->model().parts();
    const NetShape& shape = fitted.shape;
    const char* const classifier = shape.convolutions.empty() ? "mlp-classifier" : "convnet";
    return {std::is_same_v<Typed, NetRegressorModel> ? "mlp-regressor" : classifier, shape.features,
            fitted.weights.dtype(), fitted.classes, shape.link == OutputLink::softmax ? 1 : shape.outputs};
}

template <class Typed>
Predictions NetOf<Typed>::predict(const Context& context, const Samples& x, const Outputs& wanted) const {
    Predictions found;
    if constexpr (std::is_same_v<Typed, NetRegressorModel>) {
        found.values = mercer::predict(context, this->model(), x);
    } else {
        if (wanted.labels) found.labels = mercer::predict(context, this->model(), x);
        if (wanted.probabilities) found.probabilities = predict_proba(context, this->model(), x);
    }
    return found;
}

template <class Typed>
std::string NetOf<Typed>::prediction_device(const Context& context, const Samples& x) const {
    return mercer::prediction_device(context, this->model(), x);
}

template <class Typed>
Record NetOf<Typed>::summary(const Encoding& /*encoding*/) const {
    const NetParts& fitted = this->model().parts();
    const NetHistory& history = fitted.history;
    Record summary;
    if (!fitted.shape.convolutions.empty()) summary.set("image_shape", to_value(fitted.shape.image));
    summary.update(implied_parameters());
    summary.update({{"weights", fitted.weights.cols()}, {"iterations", history.iterations}, {"loss", history.loss}});
    if (!history.validation_scores.empty())
        summary.set("validation_score", std::ranges::max(history.validation_scores));
    summary.update({{"converged", history.converged}, {"device", history.device}});
    return summary;
}

template <class Typed>
Parameters NetOf<Typed>::implied_parameters() const {
    const NetShape& shape = this->model().parts().shape;
    Parameters implied;
    if (!shape.convolutions.empty()) implied.set("conv_layers", to_value(shape.convolutions));
    implied.update({{"hidden_layer_sizes", shape.hidden},
                    {"activation", activation_names.at(static_cast<std::size_t>(shape.activation))}});
    return implied;
}

template class NetOf<NetClassifierModel>;
template class NetOf<NetRegressorModel>;
template class ModelOf<NetOf<NetClassifierModel>, NetClassifierModel>;
template class ModelOf<NetOf<NetRegressorModel>, NetRegressorModel>;

}  // namespace mercer::estimators
