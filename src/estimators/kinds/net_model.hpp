#pragma once

#include <array>

#include "estimators/model.hpp"
#include "mercer/network.hpp"

namespace mercer::estimators {

inline constexpr std::array<std::string_view, 4> activation_names = {"identity", "logistic", "tanh", "relu"};

// Each is a list of three integers, as parameters and model files have them.
Value to_value(const ImageShape& image);
Value to_value(const std::vector<ConvLayer>& layers);

template <class Typed>
class NetOf final : public ModelOf<NetOf<Typed>, Typed> {
public:
    using ModelOf<NetOf, Typed>::ModelOf;

    template <class Visitor>
    static void name_parts(Visitor& part, PartsFor<Visitor, NetParts> model);

    Signature signature() const override;
    Predictions predict(const Context& context, const Samples& x, const Outputs& wanted) const override;
    std::string prediction_device(const Context& context, const Samples& x) const override;
    Record summary(const Encoding& encoding) const override;
    Parameters implied_parameters() const override;
};

extern template class ModelOf<NetOf<NetClassifierModel>, NetClassifierModel>;
extern template class ModelOf<NetOf<NetRegressorModel>, NetRegressorModel>;

}  // namespace mercer::estimators
