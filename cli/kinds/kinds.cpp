// Every kind of model. Each function is defined in its family's file, so that no family is compiled against another.

#include <algorithm>

#include "kinds/kind.hpp"

namespace mercer::cli {

Kind gp_kind();
Kind kernel_ridge_kind();
Kind rbf_kind();
Kind rank_kind();
Kind kde_kind();
Kind mean_shift_kind();
Kind grid_regressor_kind();
Kind grid_classifier_kind();
Kind mlp_classifier_kind();
Kind mlp_regressor_kind();
Kind convnet_kind();
Kind svc_kind();
Kind nu_svc_kind();
Kind svr_kind();
Kind nu_svr_kind();
Kind one_class_kind();

const std::vector<Kind>& all_kinds() {
    // clang-format off
    static const std::vector<Kind> kinds = {
        svc_kind(),
        nu_svc_kind(),
        svr_kind(),
        nu_svr_kind(),
        one_class_kind(),
        gp_kind(),
        kernel_ridge_kind(),
        rbf_kind(),
        rank_kind(),
        kde_kind(),
        mean_shift_kind(),
        grid_regressor_kind(),
        grid_classifier_kind(),
        mlp_classifier_kind(),
        mlp_regressor_kind(),
        convnet_kind(),
    };
    // clang-format on
    return kinds;
}

std::unique_ptr<Predictor> predictor_for(const io::StoredModel& stored) {
    const std::string name(io::kind_of(stored.model));
    const auto kind = std::ranges::find(all_kinds(), name, &Kind::name);
    if (kind == all_kinds().end()) throw FormatError("the program cannot use a model of kind " + name);
    return kind->make_predictor(stored);
}

std::vector<TextColumn> Predictor::probability_columns(const Context& /*context*/, const Table& /*table*/) const {
    throw UsageError("--proba: this kind of model gives no probabilities");
}

std::vector<TextColumn> Predictor::deviation_columns(const Context& /*context*/, const Table& /*table*/) const {
    throw UsageError("--std: this kind of model gives no standard deviations");
}

}  // namespace mercer::cli
