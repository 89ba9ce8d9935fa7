#include "models/linear/linear_svm.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/context_impl.hpp"
#include "core/elements.hpp"
#include "estimators/class_weights.hpp"
#include "estimators/trainer.hpp"
#include "models/input_checks.hpp"
#include "ops/device/sharded_rows.hpp"

namespace mercer::estimators {
namespace {

using TwoNames = std::array<std::string_view, 2>;
constexpr TwoNames penalty_names = {"l2", "l1"};
constexpr TwoNames hinge_names = {"hinge", "squared_hinge"};
constexpr TwoNames tube_names = {"epsilon_insensitive", "squared_epsilon_insensitive"};

template <class Typed>
class Linear final : public ModelOf<Linear<Typed>, Typed> {
public:
    using ModelOf<Linear, Typed>::ModelOf;
    static constexpr bool classifies = std::is_same_v<Typed, LinearSvcModel>;

    template <class Visitor>
    static void name_parts(Visitor& part, PartsFor<Visitor, LinearSvmParts> model) {
        part("weights", model.weights);
        part("intercepts", model.intercepts);
        part("classes", model.classes);
        part("iterations", model.iterations);
        part("gap", model.gap);
        part("converged", model.converged);
        part("device", model.device);
        name_precision(part, model.dtype);
    }

    Signature signature() const override {
        return {classifies ? "linear-svc" : "linear-svr", fitted().weights.cols(), fitted().dtype, fitted().classes};
    }

    Predictions predict(const Context& context, const Samples& x, const Outputs& wanted) const override {
        Predictions found;
        if constexpr (classifies) {
            if (wanted.labels) found.labels = mercer::predict(context, this->model(), x);
            if (wanted.decisions) found.decisions = decision_function(context, this->model(), x);
        } else {
            found.values = mercer::predict(context, this->model(), x);
        }
        return found;
    }

    std::string prediction_device(const Context& context, const Samples& x) const override {
        return linear_prediction_device(context, x);
    }

    Record summary(const Encoding& /*encoding*/) const override {
        const MatrixView weights = fitted().weights;
        const std::span all(elements<double>(weights), weights.rows() * weights.cols());
        return {{"nonzero_weights", std::ssize(all) - std::ranges::count(all, 0.0)},
                {"iterations", fitted().iterations},
                {"duality_gap", fitted().gap},
                {"converged", fitted().converged},
                {"device", fitted().device}};
    }

private:
    const LinearSvmParts& fitted() const { return this->model().parts(); }
};

template <class Options>
void declare(OptionTable& table, Options& options) {
    table.number("C", options.C, above_zero, "The weight of the loss beside the penalty");
    table.number("tol", options.tol, above_zero, "On the duality gap, as a fraction of the objective");
    table.boolean("fit_intercept", options.fit_intercept, "Add a constant feature, whose weight is penalised too");
    table.number("intercept_scaling", options.intercept_scaling, above_zero,
                 "That feature's value. A larger one frees the intercept");
    table.integer("max_iter", options.max_iter, 0, "The most Newton steps");
}

template <class Typed, class Options>
ModelPointer checked(Fit& fit, const Typed& model, const Options& options) {
    const LinearSvmParts& parts = model.parts();
    if (!parts.converged) {
        fit.warn(Warning::Cause::not_converged,
                 "the fit failed to converge: the duality gap is {:.2g} of the objective after {} steps, above "
                 "`tol={}`. Raise {}, lower `C`, or scale the features with `normalize=standard`",
                 parts.gap, parts.iterations, options.tol,
                 parts.iterations < options.max_iter ? "`tol`" : "`max_iter`");
    }
    return Linear<Typed>::wrap(model);
}

/// Factors that give each class the same total of sample weights, as scikit-learn's LinearSVC takes "balanced".
std::map<Label, double> balance(const Communicator& ranks, const Dataset& data) {
    check_sample_weights(data.sample_weight, std::ssize(data.labels));
    const std::vector<Label> classes = all_classes(ranks, data.labels);
    std::vector<double> totals(classes.size());
    for (std::size_t i = 0; i < data.labels.size(); ++i) {
        totals[std::ranges::lower_bound(classes, data.labels[i]) - classes.begin()] +=
            data.sample_weight.empty() ? 1 : data.sample_weight[i];
    }
    ranks.sum(totals);
    const double mean = std::reduce(totals.begin(), totals.end()) / static_cast<double>(classes.size());
    std::map<Label, double> factors;
    for (std::size_t k = 0; k < classes.size(); ++k) factors[classes[k]] = totals[k] > 0 ? mean / totals[k] : 1;
    return factors;
}

class LinearSvcTrainer final : public Trainer {
public:
    explicit LinearSvcTrainer(const LinearSvcOptions& options = {})
        : options_(options), class_weights_(options.class_weight) {
        table.choice("penalty", options_.penalty, penalty_names, "On the weights. l1 sets some of them to 0");
        table.choice("loss", options_.squared_loss, hinge_names, "Of a row inside the margin");
        declare(table, options_);
        class_weights_.declare(table);
    }

    bool minds_offsets() const override { return true; }

    void check() const override {
        if (options_.penalty == LinearPenalty::l1 && !options_.squared_loss)
            throw ParameterError("`penalty=l1` is not supported with `loss=hinge`: it needs `loss=squared_hinge`");
    }

    std::map<Label, double> class_weights(const Context& context, const Dataset& data) override {
        return class_weights_.is_balanced() ? balance(*context.impl().communicator, data)
                                            : class_weights_.resolve(context, data);
    }

    ModelPointer fit(Fit& fit) override {
        options_.class_weight = class_weights(fit.context, fit.data);
        return checked(fit, train(fit.context, fit.data.x, fit.data.labels, options_, fit.data.sample_weight),
                       options_);
    }

private:
    LinearSvcOptions options_;
    ClassWeights class_weights_;
};

class LinearSvrTrainer final : public Trainer {
public:
    explicit LinearSvrTrainer(const LinearSvrOptions& options = {}) : options_(options) {
        table.number("epsilon", options_.epsilon, not_negative, "Errors up to this cost nothing");
        table.choice("loss", options_.squared_loss, tube_names, "Of a larger error");
        declare(table, options_);
    }

    bool minds_offsets() const override { return true; }

    ModelPointer fit(Fit& fit) override {
        return checked(fit, train(fit.context, fit.data.x, one_target(fit.data), options_, fit.data.sample_weight),
                       options_);
    }

private:
    LinearSvrOptions options_;
};

}  // namespace

std::vector<Kind> linear_svm_kinds() {
    const auto info = [](const char* name, const char* summary, Task task) {
        return KindInfo{.name = name,
                        .summary = summary,
                        .task = task,
                        .takes_sample_weight = true,
                        .keeps_rows_sparse = true,
                        .shards = true,
                        .first_try = {.standardize_y = task == Task::regression}};
    };
    return {make_kind<LinearSvcTrainer, Linear<LinearSvcModel>>(info(
                "linear-svc", "Linear support vector classifier, one class against the rest", Task::classification)),
            make_kind<LinearSvrTrainer, Linear<LinearSvrModel>>(
                info("linear-svr", "Linear support vector regression", Task::regression))};
}

}  // namespace mercer::estimators

namespace mercer {

template <std::same_as<LinearSvcOptions> Options>
LinearSvcModel fit(const Context& context, const Samples& x, std::span<const Label> labels, const Options& options,
                   std::span<const double> sample_weight) {
    return fit_typed(context, "linear-svc", estimators::LinearSvcTrainer(options),
                     [&](const Context& bound) { return train(bound, x, labels, options, sample_weight); });
}

template <std::same_as<LinearSvrOptions> Options>
LinearSvrModel fit(const Context& context, const Samples& x, std::span<const double> targets, const Options& options,
                   std::span<const double> sample_weight) {
    return fit_typed(context, "linear-svr", estimators::LinearSvrTrainer(options),
                     [&](const Context& bound) { return train(bound, x, targets, options, sample_weight); });
}

template LinearSvcModel fit(const Context&, const Samples&, std::span<const Label>, const LinearSvcOptions&,
                            std::span<const double>);
template LinearSvrModel fit(const Context&, const Samples&, std::span<const double>, const LinearSvrOptions&,
                            std::span<const double>);

}  // namespace mercer
