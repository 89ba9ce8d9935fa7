#include "mercer/estimator.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/checks.hpp"
#include "core/communicator.hpp"
#include "core/context_impl.hpp"
#include "estimators/datasets.hpp"
#include "estimators/front_end.hpp"
#include "estimators/trainer.hpp"
#include "io/table/schema.hpp"

namespace mercer {

using estimators::Kind;
using estimators::Signature;

Estimator::Impl::Impl(estimators::ModelPointer fitted, const std::optional<Encoding>& given)
    : model(std::move(fitted)),
      encoding(given ? *given : Encoding(io::plain_schema(model->signature().features, model->signature().dtype))),
      parameters(model->implied_parameters()) {
    parameters.update(model->parameters());
    const io::Schema& schema = encoding.impl();
    io::validate(schema);
    const Signature signature = model->signature();
    require(signature.features == io::feature_count(schema),
            "the model takes {} features, and its column encoding gives {}", signature.features,
            io::feature_count(schema));
    const Index labels = std::ssize(schema.target.labels);
    const auto classes = signature.classes;
    require(labels == 0 || classes.empty() || (classes.front() >= 0 && classes.back() < labels),
            "the model's classes must number its {} text labels from 0", labels);
}

std::shared_ptr<const Estimator::Impl> Estimator::from_typed(const std::any& model,
                                                             const std::optional<Encoding>& encoding) {
    for (const Kind& kind : estimators::all_kinds()) {
        if (*kind.type == model.type()) return std::make_shared<const Impl>(kind.wrap(model), encoding);
    }
    throw InvalidArgument("this type is no kind of model; pass the type that `fit` returned");
}

std::any Estimator::typed(const std::type_info& type) const {
    std::any model = impl_->model->typed();
    if (model.type() == type) return model;
    std::vector<std::string> names;
    for (const Kind& other : estimators::all_kinds()) {
        if (*other.type == type) names.push_back(other.info.name);
    }
    throw FormatError(fmt::format("the model is of kind {}, not {}", kind().name, fmt::join(names, " or ")));
}

const KindInfo& Estimator::kind() const { return kind_named(impl_->model->signature().kind); }
const Parameters& Estimator::parameters() const { return impl_->parameters; }
const Encoding& Estimator::encoding() const { return impl_->encoding; }
std::span<const Label> Estimator::classes() const { return impl_->model->signature().classes; }
const std::vector<Warning>& Estimator::warnings() const { return impl_->warnings; }

std::string Estimator::name_of(Label label) const {
    const std::vector<std::string>& names = encoding().impl().target.labels;
    return classes().empty() || names.empty() ? std::to_string(label) : names.at(label);
}

Record Estimator::summary() const {
    Record summary;
    Value::List names;
    for (const Label label : classes())
        names.push_back(encoding().impl().target.labels.empty() ? Value(label) : name_of(label));
    if (!names.empty()) summary.set("classes", names);
    summary.update(impl_->model->summary(encoding()));
    summary.update(impl_->notes);
    return summary;
}

ReadOptions Estimator::read_options(ReadOptions options) const {
    options.like = encoding();
    const bool is_precomputed = parameters()["kernel"] == "precomputed";
    options.allow_sparse = kind().keeps_rows_sparse && !is_precomputed;
    options.drop_further_features = !kind().is_svm || is_precomputed;
    return options;
}

Estimator estimators::fit_with(const Context& context, std::string_view kind, const Dataset& data,
                               const Parameters& parameters, const std::any& extra) {
    return context.impl().communicator->together([&] {
        const std::unique_ptr<Trainer> trainer = make_trainer(kind, parameters);
        const OwnedDataset prepared = prepare(context, kind_named(kind), data);
        const Context bound = bound_to(context, kind, *trainer);
        Fit fit{bound, prepared.data, extra};
        const ModelPointer model = trainer->fit(fit);
        auto fitted = std::make_shared<Estimator::Impl>(model->with_parameters(stored_parameters(*trainer)),
                                                        prepared.data.encoding);
        fitted->warnings = std::move(fit.warnings);
        fitted->notes = std::move(fit.notes);
        return Estimator(std::move(fitted));
    });
}

Estimator fit(const Context& context, std::string_view kind, const Dataset& data, const Parameters& parameters) {
    return estimators::fit_with(context, kind, data, parameters, {});
}

Estimator fit(const Context& context, std::string_view kind, const Table& table, const Parameters& parameters) {
    return fit(context, kind, dataset_of(table, kind_named(kind).task), parameters);
}

}  // namespace mercer
