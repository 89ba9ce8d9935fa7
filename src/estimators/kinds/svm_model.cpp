#include "estimators/kinds/svm_model.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "estimators/front_end.hpp"
#include "kernels/kernel_impl.hpp"
#include "models/svm/prediction.hpp"

namespace mercer::estimators {
namespace {

/// Rows as `SvmOf` describes them, in the form that the typed model takes.
class ModelInput {
public:
    ModelInput(const Samples& x, const Support& support) : samples_(x) {
        if (x.dense() == nullptr) return;
        if (!support.kernel) {
            samples_ = Precomputed{*x.dense()};
        } else if (x.cols() > support.features() && x.values().space().is_host()) {
            wider_ = SparseMatrix::from_dense(*x.dense());
            samples_ = wider_;
        }
    }

    operator const Samples&() const { return samples_; }

private:
    SparseMatrix wider_;
    Samples samples_;
};

Predictions answer(const Context& context, const SvcModel& model, const Samples& x, const Outputs& wanted) {
    Predictions found;
    if (wanted.labels) found.labels = predict(context, model, x);
    if (wanted.decisions) found.decisions = class_scores(context, model, x);
    if (wanted.probabilities && !model.parts().sigmoid_slopes.empty())
        found.probabilities = predict_proba(context, model, x);
    return found;
}

Predictions answer(const Context& context, const SvrModel& model, const Samples& x, const Outputs& wanted) {
    Predictions found;
    if (wanted.values) found.values = column_of(predict(context, model, x));
    if (const std::optional<double> scale = model.parts().laplace_scale; scale && wanted.deviations)
        found.deviations = column_of(std::vector(x.rows(), std::numbers::sqrt2 * *scale));
    return found;
}

Predictions answer(const Context& context, const OneClassModel& model, const Samples& x, const Outputs& /*wanted*/) {
    const std::vector<double> decisions = decision_function(context, model, x);
    Predictions found{.decisions = column_of(decisions)};
    for (const double decision : decisions) found.labels.push_back(decision > 0 ? 1 : -1);
    return found;
}

void name_support(PartList& part, const Support& support) {
    part("kernel", support.kernel ? support.kernel->to_string() : "precomputed");
    if (const auto* sparse = std::get_if<SparseMatrix>(&support.vectors)) {
        const SparseView& vectors = sparse->view();
        const std::shared_ptr<void> borrowed(std::shared_ptr<void>(), const_cast<void*>(vectors.values.data()));
        part("sparse_features", vectors.cols);
        part.arrays.emplace_back("support_vectors.row_starts", vectors.row_starts);
        part.arrays.emplace_back("support_vectors.columns", vectors.columns);
        part("support_vectors.values", Matrix(borrowed, sparse->dtype(), vectors.values.rows(), 1));
    } else {
        part("support_vectors", std::get<Matrix>(support.vectors));
    }
}

void name_support(const PartReader& part, Support& support) {
    if (part.scalar("kernel") != "precomputed") support.kernel = Kernel::parse(part.scalar("kernel").text());
    if (part.scalars.contains("sparse_features")) {
        std::vector<std::int32_t> columns;
        part("support_vectors.columns", columns);
        support.vectors =
            SparseMatrix(part.archive.integers("support_vectors.row_starts"), std::move(columns),
                         part.archive.matrix("support_vectors.values"), part.scalar("sparse_features").integer());
    } else {
        support.vectors = part.archive.matrix("support_vectors");
    }
}

}  // namespace

template <class Parts>
template <class Visitor>
void SvmOf<Parts>::name_parts(Visitor& part, PartsFor<Visitor, Parts> model) {
    name_support(part, model.support);
    part("support_rows", model.support.rows);
    part("coefficients", model.coefficients);
    part("objectives", model.summary.objectives);
    part("iterations", model.summary.iterations);
    part("equivalents", model.summary.equivalents);
    part("violation", model.summary.violation);
    part("converged", model.summary.converged);
    part("device", model.summary.device);
    if constexpr (std::is_same_v<Parts, SvcParts>) {
        part("classes", model.classes);
        part("support_counts", model.support_counts);
        part("intercepts", model.intercepts);
        part("sigmoid_slopes", model.sigmoid_slopes);
        part("sigmoid_offsets", model.sigmoid_offsets);
    } else {
        part("intercept", model.intercept);
    }
    if constexpr (std::is_same_v<Parts, SvrParts>) part("laplace_scale", model.laplace_scale);
    if constexpr (Visitor::reads && !std::is_same_v<Parts, OneClassParts>) model.from_nu = part.kind.starts_with("nu-");
}

template <class Parts>
Signature SvmOf<Parts>::signature() const {
    const Parts& fitted = this->model().parts();
    Signature signature{"one-class", fitted.support.features(),
                        std::visit([](const auto& vectors) { return vectors.dtype(); }, fitted.support.vectors)};
    if constexpr (std::is_same_v<Parts, SvrParts>) signature.kind = fitted.from_nu ? "nu-svr" : "svr";
    if constexpr (std::is_same_v<Parts, SvcParts>) {
        signature.kind = fitted.from_nu ? "nu-svc" : "svc";
        signature.classes = fitted.classes;
    }
    return signature;
}

template <class Parts>
Predictions SvmOf<Parts>::predict(const Context& context, const Samples& x, const Outputs& wanted) const {
    return answer(context, this->model(), ModelInput(x, this->model().parts().support), wanted);
}

template <class Parts>
std::string SvmOf<Parts>::prediction_device(const Context& context, const Samples& x) const {
    return mercer::prediction_device(context, this->model(), ModelInput(x, this->model().parts().support));
}

template <class Parts>
Record SvmOf<Parts>::summary(const Encoding& /*encoding*/) const {
    const Support& support = this->model().parts().support;
    const FitSummary& fit = this->model().parts().summary;
    return {{"kernel", support.kernel ? readable_text(*support.kernel) : "precomputed"},
            {"support_vectors", support.count()},
            {"objective", std::accumulate(fit.objectives.begin(), fit.objectives.end(), 0.0)},
            {"iterations", std::accumulate(fit.iterations.begin(), fit.iterations.end(), Index{0})},
            {"converged", fit.converged},
            {"device", fit.device}};
}

template <class Parts>
Parameters SvmOf<Parts>::implied_parameters() const {
    const Parts& fitted = this->model().parts();
    Parameters implied = {{"kernel", fitted.support.kernel ? fitted.support.kernel->to_string() : "precomputed"}};
    if constexpr (std::is_same_v<Parts, SvcParts>) implied.set("probability", !fitted.sigmoid_slopes.empty());
    return implied;
}

template class SvmOf<SvcParts>;
template class SvmOf<SvrParts>;
template class SvmOf<OneClassParts>;
template class ModelOf<SvmOf<SvcParts>, SvcModel>;
template class ModelOf<SvmOf<SvrParts>, SvrModel>;
template class ModelOf<SvmOf<OneClassParts>, OneClassModel>;

Matrix pairwise_decisions(const Context& context, const SvcModel& model, const Samples& x) {
    return decision_function(context, model, ModelInput(x, model.parts().support));
}

}  // namespace mercer::estimators
