#include "estimators/libsvm/libsvm_training.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "io/text/text.hpp"
#include "models/class_labels.hpp"

namespace mercer::io {
namespace {

/// A file's rows as a model takes them.
class ModelInput {
public:
    ModelInput(const LibsvmRows& rows, const LibsvmKernel& kernel, std::span<const Index> serials)
        : values_(kernel.is_precomputed() ? precomputed_values(rows, serials) : Matrix()),
          samples_(kernel.is_precomputed() ? Samples(Precomputed{values_}) : Samples(rows.view())) {}

    const Samples& samples() const { return samples_; }

private:
    Matrix values_;
    Samples samples_;
};

std::vector<Index> serials_for(const LibsvmRows& rows, const LibsvmKernel& kernel) {
    return kernel.is_precomputed() ? serial_numbers(rows) : std::vector<Index>();
}

SvcOptions svc_options(const LibsvmOptions& options, std::span<const Label> labels) {
    SvcOptions svc{.kernel = options.kernel.to_kernel(),
                   .C = options.C,
                   .tol = options.tol,
                   .probability = options.probability,
                   .shrinking = options.shrinking};
    if (options.type == LibsvmType::nu_svc) svc.nu = options.nu;
    for (Label place = 0; place < std::ssize(labels); ++place)
        svc.class_weight[place] = options.weight_of(labels[place]);
    return svc;
}

SvrOptions svr_options(const LibsvmOptions& options) {
    return {.kernel = options.kernel.to_kernel(),
            .C = options.C,
            .epsilon = options.epsilon,
            .tol = options.tol,
            .nu = options.type == LibsvmType::nu_svr ? std::optional(options.nu) : std::nullopt,
            .probability = options.probability,
            .shrinking = options.shrinking};
}

LibsvmAnswers classify(const Context& context, const SvcModel& model, const Samples& x, std::span<const Label> labels,
                       bool probability) {
    LibsvmAnswers answers;
    if (!probability) {
        for (const Label place : predict(context, model, x))
            answers.values.push_back(static_cast<double>(labels[place]));
        return answers;
    }
    answers.probabilities = predict_proba(context, model, x);
    for (Index row = 0; row < x.rows(); ++row) {
        const double* first = &answers.probabilities.view().at<double>(row, 0);
        answers.values.push_back(static_cast<double>(labels[std::max_element(first, first + labels.size()) - first]));
    }
    return answers;
}

/// For what `cross_validate` does not do.
HeldOutAnswers fit_fold_by_fold(const Context& context, const LibsvmRows& rows, const LibsvmOptions& options,
                                std::span<const Fold> folds) {
    HeldOutAnswers answers{std::vector<double>(rows.count())};
    for (const Fold& fold : folds) {
        const LibsvmModel model = libsvm_train(context, take_rows(rows, fold.training_rows), options);
        const std::vector<double> values =
            libsvm_predict(context, model, take_rows(rows, fold.test_rows), options.probability).values;
        for (std::size_t i = 0; i < values.size(); ++i) answers.values[fold.test_rows[i]] = values[i];
        if (FitSummary summary = summary_of(model); summary.violation > answers.worst.violation) {
            answers.worst = std::move(summary);
        }
    }
    return answers;
}

}  // namespace

LibsvmClasses libsvm_classes(const LibsvmRows& rows) {
    LibsvmClasses classes;
    std::unordered_map<Label, Label> places;
    for (Index row = 0; row < rows.count(); ++row) {
        const double label = rows.labels[row];
        if (label != std::trunc(label) || std::abs(label) > std::numeric_limits<std::int32_t>::max()) {
            fail_at(rows.source, rows.lines[row],
                    fmt::format("{} is not a class: a classifier needs whole numbers below 2^31; -s 3 is regression",
                                label));
        }
        const auto [place, is_new] = places.try_emplace(static_cast<Label>(label), std::ssize(places));
        if (is_new) classes.labels.push_back(place->first);
        classes.of_row.push_back(place->second);
    }
    refuse_continuous_labels({}, std::vector<Label>(rows.labels.begin(), rows.labels.end()));
    if (classes.labels == std::vector<Label>{-1, 1}) {
        classes.labels = {1, -1};
        for (Label& place : classes.of_row) place = 1 - place;
    }
    classes.sizes.resize(classes.labels.size());
    for (const Label place : classes.of_row) ++classes.sizes[place];
    return classes;
}

LibsvmModel libsvm_train(const Context& context, const LibsvmRows& rows, const LibsvmOptions& options) {
    LibsvmModel model{.type = options.type, .kernel = options.kernel, .serials = serials_for(rows, options.kernel)};
    const ModelInput input(rows, options.kernel, model.serials);
    if (is_classifier(options.type)) {
        const LibsvmClasses classes = libsvm_classes(rows);
        model.labels = classes.labels;
        if (model.labels.size() == 1) return model;
        model.model = fit(context, input.samples(), classes.of_row, svc_options(options, model.labels));
    } else if (is_regressor(options.type)) {
        model.model = fit(context, input.samples(), rows.labels, svr_options(options));
    } else {
        model.model = fit(context, input.samples(),
                          OneClassOptions{.kernel = options.kernel.to_kernel(),
                                          .nu = options.nu,
                                          .tol = options.tol,
                                          .shrinking = options.shrinking});
    }
    return model;
}

LibsvmAnswers libsvm_predict(const Context& context, const LibsvmModel& model, const LibsvmRows& rows,
                             bool probability) {
    if (std::holds_alternative<std::monostate>(model.model)) {
        return {std::vector(rows.count(), static_cast<double>(model.labels.front()))};
    }
    const ModelInput input(rows, model.kernel, model.serials);
    if (const auto* svc = std::get_if<SvcModel>(&model.model)) {
        return classify(context, *svc, input.samples(), model.labels, probability);
    }
    if (const auto* svr = std::get_if<SvrModel>(&model.model)) return {predict(context, *svr, input.samples())};
    const std::vector<Label> signs = predict(context, std::get<OneClassModel>(model.model), input.samples());
    return {std::vector<double>(signs.begin(), signs.end())};
}

HeldOutAnswers libsvm_cross_validate(const Context& context, const LibsvmRows& rows, const LibsvmOptions& options,
                                     std::span<const Fold> folds) {
    LibsvmClasses classes;
    if (is_classifier(options.type)) classes = libsvm_classes(rows);
    const bool every_fold_has_every_class = classes.sizes.size() > 1 && std::ranges::min(classes.sizes) > 1;
    if (!is_regressor(options.type) && (options.probability || !every_fold_has_every_class)) {
        return fit_fold_by_fold(context, rows, options, folds);
    }

    const ModelInput input(rows, options.kernel, serials_for(rows, options.kernel));
    const Validation validation =
        is_regressor(options.type)
            ? cross_validate(context, input.samples(), rows.labels, svr_options(options), folds)
            : cross_validate(context, input.samples(), classes.of_row, svc_options(options, classes.labels), folds);
    HeldOutAnswers answers{std::vector<double>(rows.count()),
                           {.violation = validation.violation, .converged = validation.converged}};
    Index next = 0;
    for (const Fold& fold : folds) {
        for (const Index row : fold.test_rows) {
            const double answer = validation.answers(0, next++);
            answers.values[row] =
                classes.labels.empty() ? answer : static_cast<double>(classes.labels[static_cast<Index>(answer)]);
        }
    }
    return answers;
}

FitSummary summary_of(const LibsvmModel& model) {
    return std::visit(
        [](const auto& fitted) {
            if constexpr (requires { fitted.parts(); }) {
                return fitted.parts().summary;
            } else {
                return FitSummary{};
            }
        },
        model.model);
}

}  // namespace mercer::io
