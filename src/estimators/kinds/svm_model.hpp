#pragma once

#include "estimators/model.hpp"
#include "mercer/svm.hpp"

namespace mercer::estimators {

/// Any of the three types of SVM. Dense rows stand for kernel values if the model has no kernel, and may be wider than
/// its training rows as sparse ones may.
template <class Parts>
class SvmOf final : public ModelOf<SvmOf<Parts>, SvmModel<Parts>> {
public:
    using ModelOf<SvmOf, SvmModel<Parts>>::ModelOf;

    template <class Visitor>
    static void name_parts(Visitor& part, PartsFor<Visitor, Parts> model);

    Signature signature() const override;
    Predictions predict(const Context& context, const Samples& x, const Outputs& wanted) const override;
    std::string prediction_device(const Context& context, const Samples& x) const override;
    Record summary(const Encoding& encoding) const override;
    Parameters implied_parameters() const override;
};

extern template class ModelOf<SvmOf<SvcParts>, SvcModel>;
extern template class ModelOf<SvmOf<SvrParts>, SvrModel>;
extern template class ModelOf<SvmOf<OneClassParts>, OneClassModel>;

}  // namespace mercer::estimators
