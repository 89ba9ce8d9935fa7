#include <algorithm>
#include <cmath>

#include "estimators/kernel_choice.hpp"
#include "estimators/kinds/expansion.hpp"
#include "estimators/learnable_kernel.hpp"
#include "io/table/schema.hpp"
#include "io/text/text.hpp"
#include "ops/pairs/point_set.hpp"

namespace mercer::estimators {
namespace {

using Role = FreeParameter::Role;
using enum Warning::Cause;

/// The kernel with a scale and a period for each feature, and each length multiplied by that feature's factor.
Kernel stretched(const Kernel& kernel, const std::vector<double>& factors) {
    operations_per_pair(kernel, std::ssize(factors), 1);  // Checks the number of scales.
    std::vector<KernelTerm> terms = kernel.impl().terms;
    for (KernelTerm& term : terms) {
        for (BasicKernel& part : term.parts) {
            if (std::ranges::count(roles_of(part), Role::scale) == 0) continue;
            part.scale.resize(factors.size(), double{part.scale.front()});
            if (part.family == Family::periodic) part.period.resize(factors.size(), double{part.period.front()});
            std::vector<double>& lengths = part.family == Family::periodic ? part.period : part.scale;
            for (std::size_t k = 0; k < factors.size(); ++k) lengths[k] *= factors[k];
        }
    }
    return kernel_of(terms);
}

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
        std::vector<double> inverses = scaling_factors(encoding);
        for (double& factor : inverses) factor = 1 / factor;
        Record summary = {
            {"kernel", readable_text(stretched(expansion().kernel, inverses))},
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
        : options_(std::move(options)), kernel_(std::move(kernel)) {
        static constexpr std::array<std::string_view, 2> optimizers = {"none", "fmin_l_bfgs_b"};
        table
            .custom(
                "kernel", "KERNEL",
                "gaussian, matern, or where to start in the rows' units, such as 'gaussian(50) + "
                "0.1*periodic(period=365.25)'",
                [this] { return kernel_; }, [this](const Value& value) { set_kernel(value); })
            .written(Syntax::text);
        table.boolean("ard", ard_, "Give each feature a scale of its own");
        table
            .custom(
                "fixed", "NAME,...", "What not to learn, of factor, scale, period, alpha and gamma",
                [this] { return options_.fixed; }, [this](const Value& value) { set_fixed(value); })
            .written(Syntax::items);
        table
            .custom(
                "bounds", "NAME:LOWER:UPPER,...", "Confines some of those, in the units of the scaled features",
                [this] { return bounds(); }, [this](const Value& value) { set_bounds(value); })
            .written(Syntax::items);
        table
            .custom(
                "optimizer", {}, "none keeps the kernel as it is",
                [this] { return options_.learn_kernel ? Value(optimizers[1]) : Value(); },
                [this](const Value& value) { options_.learn_kernel = to_choice("optimizer", value, optimizers) == 1; })
            .written(Syntax::value, optimizers);
        table.integer("n_restarts_optimizer", options_.restarts, 0, "More searches, from random parameters");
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
        GaussianProcessOptions options = options_;
        // A name without arguments starts from a scale of 1 in the scaled features. Any length is in the rows' units.
        const std::string text = kernel_.is_null() ? "" : kernel_.text();
        const bool has_lengths = text.find('(') != std::string::npos || text.find("periodic") != std::string::npos;
        const Encoding& encoding = encoding_of(fit);
        if (has_lengths && !encoding.impl().factors.empty()) {
            options.kernel = stretched(options.kernel, encoding.impl().factors);
        } else if (ard_) {
            options.kernel = stretched(options.kernel, std::vector(fit.data.x.cols(), 1.0));
        }
        const auto* given = std::any_cast<LearnableKernel>(&fit.extra);
        const auto parameters = given != nullptr && options.learn_kernel ? given->parameters : free_parameters(options);
        const auto [model, values] = train(fit.context, dense(fit.data.x), fit.data.y, options, parameters);

        if (given != nullptr) fit.notes.set("learnt", values);
        if (!model.parts().learning_converged) {
            fit.warn(not_converged,
                     "the search for the kernel's parameters stopped short of a maximum: try {}a larger `alpha`, or "
                     "scale the features",
                     options.learn_noise ? "" : "`learn_noise`, ");
        }
        for (std::size_t p = 0; p < parameters.size(); ++p)
            warn_at_bound(fit, parameters[p], values[p], given != nullptr);
        warn_unless_solved(fit, model.parts().summary,
                           options.learn_noise ? "raise `alpha`" : "raise `alpha`, or set `learn_noise`");
        warn_if_collapsed(fit, model.parts().expansion);
        return Process::wrap(model);
    }

private:
    static constexpr Names kernel_roles = Names(role_names).first(role_names.size() - 1);

    void set_kernel(const Value& value) {
        options_.kernel = value.is_null() ? GaussianProcessOptions().kernel : to_kernel(value);
        kernel_ = value.is_null() || value.text().find('(') == std::string::npos ? value : options_.kernel;
    }

    void set_fixed(const Value& value) {
        options_.fixed.clear();
        for (const Value& name : items_of(value))
            options_.fixed.emplace_back(kernel_roles[to_choice("fixed", name, kernel_roles)]);
    }

    Value bounds() const {
        Value::List list;
        for (const auto& [name, range] : options_.bounds)
            list.emplace_back(Value::List{name, range.lower, range.upper});
        return list;
    }

    void set_bounds(const Value& value) {
        options_.bounds.clear();
        for (const Value& item : items_of(value)) {
            const Value::List triple = items_of(item, ":");
            if (triple.size() != 3) refuse("bounds", "a list of a name, a lower and an upper bound", item);
            const double lower = to_number("bounds", triple[1], not_negative);
            options_.bounds[std::string(kernel_roles[to_choice("bounds", triple[0], kernel_roles)])] = {
                lower, to_number("bounds", triple[2], {lower, infinity, lower > 0, true})};
        }
    }

    /// A scale that grows to its upper bound is left alone: that is how a feature is found not to matter. So is a
    /// factor that no user chose to learn, and that shrinks to nothing.
    static void warn_at_bound(Fit& fit, const FreeParameter& parameter, double value, bool is_chosen) {
        const bool is_low = value < 1.0001 * parameter.lower && (is_chosen || parameter.role != Role::factor);
        const bool is_high = value > 0.9999 * parameter.upper && parameter.role != Role::scale;
        if (parameter.lower == parameter.upper || (!is_low && !is_high)) return;
        fit.warn(not_converged, "{} ended at its bound, {:.3g}: scale the data, or widen the bounds", parameter.name,
                 value);
    }

    GaussianProcessOptions options_;
    Value kernel_;  ///< Null, a name or an expression.
    bool ard_ = false;
};

}  // namespace

std::vector<Kind> gaussian_process_kinds() {
    return {make_kind<ProcessTrainer, Process>({.name = "gp",
                                                .summary = "Gaussian process regression, with error bars",
                                                .task = Task::regression,
                                                .shards = true,
                                                .checkpoints = true,
                                                .first_try = {.parameters = {{"ard", true}, {"learn_noise", true}},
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
