#include <algorithm>
#include <cmath>

#include "estimators/kinds/expansion.hpp"
#include "estimators/kinds/kernel_learning.hpp"
#include "models/gp/gp_fit.hpp"

namespace mercer::estimators {
namespace {

using enum Warning::Cause;

class Process final : public ExpansionModel<Process, GaussianProcessModel> {
public:
    using ExpansionModel::ExpansionModel;
    static constexpr std::string_view kind = "gp";

    template <class Visitor>
    static void name_parts(Visitor& part, PartsFor<Visitor, Parts> model) {
        name_expansion(part, model.expansion);
        name_solve(part, model.summary);
        part("noise", model.noise);
        part("requested_solver", model.solver, linear_solver_names);
        part("tol", model.tol);
        part("learning_converged", model.learning_converged);
        part("targets", model.targets);
        part("offsets", model.offsets);
        part("scales", model.scales);
        part("alpha", model.alpha);
        if constexpr (Visitor::reads) {
            if (const auto pair = part.archive.reals("likelihood"); pair.size() == 2)
                model.likelihood = {pair[0], pair[1]};
        } else {
            const auto& known = model.likelihood;
            part.arrays.emplace_back("likelihood",
                                     known ? std::vector{known->value, known->standard_error} : std::vector<double>());
        }
    }

    Predictions predict(const Context& context, const Samples& x, const Outputs& wanted) const override {
        Predictions found = ExpansionModel::predict(context, x, wanted);
        if (wanted.deviations)
            found.deviations = predict_deviation(context, model(), dense(x), true, wanted.deviation_tol);
        return found;
    }

    bool has_normal_intervals() const override { return true; }

    Record summary(const Encoding& encoding) const override {
        const Parts& fitted = model().parts();
        Record summary = {
            {"kernel", kernel_in_raw_units(expansion().kernel, encoding)},
            {"noise_deviation", std::sqrt(fitted.noise) * encoding.target_scale() * fitted.scales.front()}};
        if (fitted.likelihood) summary.set("log_marginal_likelihood", fitted.likelihood->value);
        add_solve(summary, fitted.summary);
        return summary;
    }

    Parameters implied_parameters() const override {
        return {{"alpha", one_or_all(model().parts().alpha)}, {"learn_noise", model().parts().noise > 0}};
    }
};

class ProcessTrainer final : public Trainer {
public:
    explicit ProcessTrainer(GaussianProcessOptions options = {}, Value kernel = {})
        : options_(std::move(options)), learning_(table, options_, std::move(kernel)) {
        // It may hold a value for each of one rank's rows, and is hashed with them.
        table
            .numbers("alpha", options_.alpha, not_negative,
                     "The known variance of the noise, in the target as it is trained on")
            .free_on_resume();
        table.boolean("learn_noise", options_.learn_noise, "Learn a variance of noise beside alpha");
        table.number("noise", options_.noise, not_negative, "That variance, or where its search starts");
        table.boolean("normalize_y", options_.normalize_y, "Fit each target scaled to mean 0 and deviation 1");
        declare_solver(table, options_.solver, options_.tol);
        table.seed(options_.seed);
    }

    ModelPointer fit(Fit& fit) override {
        const GaussianProcessOptions options = learning_.options_for(fit);
        const std::vector<FreeParameter> parameters = learning_.parameters_for(fit, options);
        const auto [model, values] = train(fit.context, dense(fit.data.x), fit.data.y, options, parameters);

        if (has_kernel_object(fit)) fit.notes.set("learnt", values);
        if (!model.parts().learning_converged) {
            fit.warn(not_converged,
                     "the search for the kernel's parameters stopped short of a maximum: try {}a larger `alpha`, or "
                     "scale the features",
                     options.learn_noise ? "" : "`learn_noise`, ");
        }
        warn_at_bounds(fit, parameters, values);
        warn_unless_solved(fit, model.parts().summary,
                           options.learn_noise ? "raise `alpha`" : "raise `alpha`, or set `learn_noise`");
        warn_if_collapsed(fit, model.parts().expansion);
        return Process::wrap(model);
    }

private:
    GaussianProcessOptions options_;
    KernelLearning learning_;
};

}  // namespace

std::vector<Kind> gaussian_process_kinds() {
    return {make_kind<ProcessTrainer, Process>({.name = "gp",
                                                .summary = "Gaussian process regression, with error bars",
                                                .task = Task::regression,
                                                .shards = true,
                                                .checkpoints = true,
                                                .first_try = {.parameters = {{"ard", "auto"}, {"learn_noise", true}},
                                                              .normalize = Normalize::standard,
                                                              .standardize_y = true}})};
}

}  // namespace mercer::estimators

namespace mercer {

GaussianProcessModel fit(const Context& context, MatrixView x, MatrixView y, const GaussianProcessOptions& options) {
    return fit_typed(context, "gp", estimators::ProcessTrainer(options, options.kernel),
                     [&](const Context& bound) { return train(bound, x, y, options, free_parameters(options)).model; });
}

}  // namespace mercer
