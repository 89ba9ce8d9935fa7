#include <algorithm>
#include <array>

#include "estimators/kinds/expansion.hpp"
#include "estimators/kinds/kernel_learning.hpp"
#include "estimators/learnable_kernel.hpp"
#include "models/gp/classifier.hpp"

namespace mercer::estimators {
namespace {

using enum Warning::Cause;

constexpr std::array<std::string_view, 2> multi_class_names = {"one_vs_rest", "one_vs_one"};

/// The solves of all the processes as one, by the worst of each figure.
SolveSummary worst_solve(const std::vector<LatentProcess>& processes) {
    SolveSummary worst = processes.front().summary;
    for (const LatentProcess& process : processes) {
        if (process.summary.solver == LinearSolver::cg) worst.solver = LinearSolver::cg;
        worst.iterations = std::max(worst.iterations, process.summary.iterations);
        worst.residual = std::max(worst.residual, process.summary.residual);
        worst.converged = worst.converged && process.summary.converged;
    }
    return worst;
}

class ProcessClassifier final : public ModelOf<ProcessClassifier, GaussianProcessClassifierModel> {
public:
    using ModelOf::ModelOf;
    static constexpr std::string_view kind = "gp-classifier";

    template <class Visitor>
    static void name_parts(Visitor& part, PartsFor<Visitor, Parts> model) {
        part("points", model.points);
        part("classes", model.classes);
        part("class_indices", model.class_indices);
        part("multi_class", model.multi_class, multi_class_names);
        part("requested_solver", model.solver, linear_solver_names);
        part("tol", model.tol);
        for (Index p = 0; p < BinaryProblem::count(std::ssize(model.classes), model.multi_class); ++p) {
            if constexpr (Visitor::reads) model.processes.emplace_back();
            auto& process = model.processes[p];
            auto numbered = [&](std::string_view name, auto&&... value) {
                part(fmt::format("{}_{}", name, p), value...);
            };
            numbered("kernel", process.kernel);
            numbered("noise", process.noise);
            numbered("mode", process.mode);
            numbered("weights", process.weights);
            numbered("learning_converged", process.learning_converged);
            numbered("solver", process.summary.solver, linear_solver_names);
            numbered("iterations", process.summary.iterations);
            numbered("residual", process.summary.residual);
            numbered("converged", process.summary.converged);
            part("device", process.summary.device);
        }
    }

    Signature signature() const override {
        return {kind, fitted().points.cols(), fitted().points.dtype(), fitted().classes};
    }

    Predictions predict(const Context& context, const Samples& x, const Outputs& wanted) const override {
        Predictions found;
        if (wanted.labels) found.labels = mercer::predict(context, model(), dense(x));
        if (wanted.probabilities && gives_probabilities(fitted()))
            found.probabilities = predict_proba(context, model(), dense(x));
        return found;
    }

    std::string prediction_device(const Context& context, const Samples& x) const override {
        return mercer::prediction_device(context, model(), dense(x));
    }

    Record summary(const Encoding& encoding) const override {
        Value::List kernels;
        for (const LatentProcess& process : fitted().processes)
            kernels.emplace_back(kernel_in_raw_units(process.kernel, encoding));
        const SolveSummary solve = worst_solve(fitted().processes);
        return {{"kernel", kernels.size() == 1 ? kernels.front() : Value(kernels)},
                {"solver", name_of(solve.solver)},
                {"iterations", solve.iterations},
                {"residual", solve.residual},
                {"device", solve.device}};
    }

    Parameters implied_parameters() const override {
        return {{"multi_class", multi_class_names.at(static_cast<std::size_t>(fitted().multi_class))}};
    }

private:
    const Parts& fitted() const { return model().parts(); }
};

class ProcessClassifierTrainer final : public Trainer {
public:
    explicit ProcessClassifierTrainer(ClassifierSettings settings = {}, Value kernel = {})
        : settings_(std::move(settings)), learning_(table, settings_.process, std::move(kernel)) {
        table.choice("multi_class", settings_.multi_class, multi_class_names,
                     "How three or more classes are split. one_vs_one gives no probabilities");
        table.integer("max_iter_predict", settings_.max_iter, 1, "The most Newton steps towards the fitted mode");
        table.choice("solver", settings_.process.solver, linear_solver_names, "cg never stores the kernel matrix");
        table.number("tol", settings_.process.tol, open_unit,
                     "On the last Newton step in the latent values, and on the relative residual");
        table.seed(settings_.process.seed);
    }

    ModelPointer fit(Fit& fit) override {
        ClassifierSettings settings = settings_;
        settings.process = learning_.options_for(fit);
        // As in scikit-learn, the default kernel is fixed.
        if (!learning_.has_kernel()) settings.process.learn_kernel = false;
        if (const auto* given = std::any_cast<LearnableKernel>(&fit.extra)) settings.process.noise = given->noise;
        if (const auto* each = std::any_cast<std::vector<LearnableKernel>>(&fit.extra)) {
            settings.process.learn_kernel = false;
            for (const LearnableKernel& one : *each) settings.covariances.push_back(one.covariance());
        }
        const std::vector<FreeParameter> parameters = learning_.parameters_for(fit, settings.process);
        const auto [model, values, collapsed] =
            train(fit.context, dense(fit.data.x), fit.data.labels, settings, parameters);

        if (has_kernel_object(fit)) fit.notes.set("learnt", Value::List(values.begin(), values.end()));
        const std::vector<LatentProcess>& processes = model.parts().processes;
        if (!std::ranges::all_of(processes, &LatentProcess::learning_converged)) {
            fit.warn(not_converged,
                     "the search for the kernel's parameters stopped short of a maximum: narrow their bounds, or scale "
                     "the features");
        }
        for (const std::vector<double>& learnt : values) warn_at_bounds(fit, parameters, learnt);
        if (const SolveSummary solve = worst_solve(processes); !solve.converged) {
            fit.warn(not_converged,
                     "Newton's method did not reach `tol` in {} steps, and left a residual of {:.2g}: {}",
                     solve.iterations, solve.residual,
                     solve.iterations < settings.max_iter ? "raise `tol`" : "raise `max_iter_predict`");
        }
        if (collapsed) {
            fit.warn(poor_fit,
                     "the model gives nearly every input the same probabilities: scale the features with "
                     "`normalize=standard`, or change the kernel's scale");
        }
        return ProcessClassifier::wrap(model);
    }

private:
    ClassifierSettings settings_;
    KernelLearning learning_;
};

}  // namespace

std::vector<Kind> gaussian_process_classifier_kinds() {
    return {make_kind<ProcessClassifierTrainer, ProcessClassifier>(
        {.name = "gp-classifier",
         .summary = "Gaussian process classifier, with probabilities",
         .task = Task::classification,
         .first_try = {.parameters = {{"kernel", "gaussian"}, {"ard", "auto"}}, .normalize = Normalize::standard}})};
}

}  // namespace mercer::estimators

namespace mercer {

template <std::same_as<GaussianProcessClassifierOptions> Options>
GaussianProcessClassifierModel fit(const Context& context, MatrixView x, std::span<const Label> labels,
                                   const Options& options) {
    const ClassifierSettings settings{{.kernel = options.kernel,
                                       .learn_kernel = options.learn_kernel,
                                       .fixed = options.fixed,
                                       .restarts = options.restarts,
                                       .seed = options.seed,
                                       .solver = options.solver,
                                       .tol = options.tol,
                                       .bounds = options.bounds},
                                      options.multi_class,
                                      options.max_iter};
    return fit_typed(context, "gp-classifier", estimators::ProcessClassifierTrainer(settings, options.kernel),
                     [&](const Context& bound) {
                         return train(bound, x, labels, settings, free_parameters(settings.process)).model;
                     });
}

template GaussianProcessClassifierModel fit(const Context&, MatrixView, std::span<const Label>,
                                            const GaussianProcessClassifierOptions&);

}  // namespace mercer
