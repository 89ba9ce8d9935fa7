#include <algorithm>
#include <array>
#include <type_traits>

#include "estimators/codecs/codec.hpp"
#include "io/archive/json.hpp"
#include "models/net/options.hpp"

namespace mercer {
namespace io {
namespace {

template <class Enum, std::size_t Count>
Enum named(const std::array<const char*, Count>& names, const Json& value) {
    const auto found = std::ranges::find(names, value.get<std::string>());
    if (found == names.end()) throw FormatError("its network has an unknown activation or link, " + value.dump());
    return static_cast<Enum>(found - names.begin());
}

Json shape_to_json(const NetShape& shape) {
    Json convolutions = Json::array();
    for (const auto& [maps, size, stride] : shape.convolutions) convolutions.push_back({maps, size, stride});
    return {{"features", shape.features},
            {"image", {shape.image.height, shape.image.width, shape.image.channels}},
            {"convolutions", convolutions},
            {"hidden", shape.hidden},
            {"outputs", shape.outputs},
            {"activation", activation_names[static_cast<std::size_t>(shape.activation)]},
            {"link", link_names[static_cast<std::size_t>(shape.link)]}};
}

template <class Triple>
Triple triple_from(const Json& list) {
    return {list.at(0).get<Index>(), list.at(1).get<Index>(), list.at(2).get<Index>()};
}

NetShape shape_from(const Json& json) {
    NetShape shape{.features = json.at("features").get<Index>(),
                   .image = triple_from<ImageShape>(json.at("image")),
                   .hidden = json.at("hidden").get<std::vector<Index>>(),
                   .outputs = json.at("outputs").get<Index>(),
                   .activation = named<Activation>(activation_names, json.at("activation")),
                   .link = named<OutputLink>(link_names, json.at("link"))};
    for (const Json& layer : json.at("convolutions")) shape.convolutions.push_back(triple_from<ConvLayer>(layer));
    return shape;
}

/// Calls `use(name, member)` for each scalar of the history and the optimiser.
template <class Parts, class Use>
void for_each_scalar(Parts& parts, const Use& use) {
    use("loss", parts.history.loss);
    use("iterations", parts.history.iterations);
    use("rows_seen", parts.history.rows_seen);
    use("converged", parts.history.converged);
    use("collapsed", parts.history.collapsed);
    use("device", parts.history.device);
    use("steps", parts.optimizer.steps);
    use("epochs", parts.optimizer.epochs);
    use("stalls", parts.optimizer.stalls);
    use("cuts", parts.optimizer.cuts);
}

void write_parts(const NetParts& parts, Archive& archive) {
    Json scalars = shape_to_json(parts.shape);
    for_each_scalar(parts, [&](const char* name, const auto& value) { scalars[name] = value; });
    archive.put_text("model", scalars.dump());
    archive.put_matrix("weights", parts.weights);
    archive.put_matrix("moments", parts.optimizer.moments);
    archive.put_integers("classes", parts.classes);
    archive.put_reals("loss_curve", parts.history.loss_curve);
    archive.put_reals("validation_scores", parts.history.validation_scores);
}

NetParts read_parts(const Archive& archive) {
    const Json scalars = parse_object(archive.text("model"), "its model");
    NetParts parts{shape_from(scalars), archive.matrix("weights"), archive.integers("classes")};
    for_each_scalar(parts, [&](const char* name, auto& value) { scalars.at(name).get_to(value); });
    parts.optimizer.moments = archive.matrix("moments");
    parts.history.loss_curve = archive.reals("loss_curve");
    parts.history.validation_scores = archive.reals("validation_scores");
    return parts;
}

template <class Net>
struct NetCodec {
    using Model = Net;
    static constexpr auto kinds = [] {
        if constexpr (std::is_same_v<Model, NetRegressorModel>) {
            return std::array{"mlp-regressor"};
        } else {
            return std::array{"mlp-classifier", "convnet"};
        }
    }();

    static Signature signature(const Model& model) {
        const NetParts& parts = model.parts();
        return {parts.shape.convolutions.empty() ? kinds.front() : kinds.back(), parts.shape.features,
                parts.weights.dtype(), parts.classes};
    }
    static void write(const Model& model, Archive& archive) { write_parts(model.parts(), archive); }
    static Model read(const Archive& archive) { return Model(read_parts(archive)); }
};

}  // namespace

Codec net_classifier_codec() { return make_codec<NetCodec<NetClassifierModel>>(); }
Codec net_regressor_codec() { return make_codec<NetCodec<NetRegressorModel>>(); }

}  // namespace io

template void save(const NetClassifierModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template Loaded<NetClassifierModel> load(const std::filesystem::path&);
template void save(const NetRegressorModel&, const std::filesystem::path&, const std::optional<Encoding>&);
template Loaded<NetRegressorModel> load(const std::filesystem::path&);

}  // namespace mercer
