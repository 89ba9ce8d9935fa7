#include <fmt/format.h>

#include <cmath>

#include "console.hpp"
#include "kinds/file_units.hpp"
#include "kinds/kernel_regression.hpp"
#include "models/gp/free_parameters.hpp"
#include "models/regression/solver_choice.hpp"
#include "ops/pairs/point_set.hpp"
#include "option_values.hpp"

namespace mercer::cli {
namespace {

/// The kernel with a scale and a period for each feature, and each length multiplied by that feature's factor.
Kernel stretched(const Kernel& kernel, const std::vector<double>& factors) {
    operations_per_pair(kernel, std::ssize(factors), 1);  // Checks the number of scales.
    std::vector<KernelTerm> terms = kernel.impl().terms;
    for (KernelTerm& term : terms) {
        for (BasicKernel& part : term.parts) {
            if (std::ranges::count(roles_of(part), FreeParameter::Role::scale) == 0) continue;
            part.scale.resize(factors.size(), double{part.scale.front()});
            if (part.family == Family::periodic) part.period.resize(factors.size(), double{part.period.front()});
            std::vector<double>& lengths = part.family == Family::periodic ? part.period : part.scale;
            for (std::size_t k = 0; k < factors.size(); ++k) lengths[k] *= factors[k];
        }
    }
    return kernel_of(terms);
}

/// What --normalize multiplied each feature by, to this power.
std::vector<double> scaling_factors(const io::Schema& schema, Index features, int power) {
    std::vector<double> factors(features);
    for (Index k = 0; k < features; ++k) factors[k] = std::pow(scaling_factor(schema, k), power);
    return factors;
}

struct GpArguments {
    GaussianProcessOptions options{.learn_noise = true};
    bool in_file_units = false;
};

Fitted fit_gp(const GpArguments& arguments, const Context& context, const Training& training) {
    const Table& table = training.table;
    GaussianProcessOptions options = arguments.options;
    options.kernel = stretched(
        options.kernel, scaling_factors(table.encoding.impl(), table.features(), arguments.in_file_units ? 1 : 0));
    options.seed = training.seed;
    const GaussianProcessModel model = fit(context, table.x, as_column(table.y), options);
    if (!model.parts().learning_converged)
        warn("the search for the kernel's parameters stopped short of a maximum; try a larger --alpha");
    warn_unless_solved(model.parts().summary);
    return {model,
            {{"kernel", options.kernel.to_string()},
             {"alpha", options.alpha.front()},
             {"optimizer", options.learn_kernel ? Json("fmin_l_bfgs_b") : Json()},
             {"n_restarts_optimizer", options.restarts},
             {"learn_noise", options.learn_noise},
             {"solver", name_of(options.solver)},
             {"tol", options.tol}}};
}

Trainer gp_trainer(Command& command) {
    const auto arguments = std::make_shared<GpArguments>();
    GaussianProcessOptions& options = arguments->options;
    command.add_option("--kernel", "KERNEL",
                       "gaussian (the default), matern, or where to start in the file's units, such as 'gaussian(50) + "
                       "0.1*periodic(period=365.25)'",
                       [&own = *arguments](const std::string& text) {
                           own.options.kernel = to_kernel_expression(text);
                           own.in_file_units =
                               text.find("periodic") != std::string::npos || text.find('(') != std::string::npos;
                       });
    command.add_list("--fixed", "What not to learn, of factor, scale, period, alpha and gamma", options.fixed);
    command.add_option(
        "--optimizer", "fmin_l_bfgs_b|none", "none keeps the kernel as it is (default: fmin_l_bfgs_b)",
        [&](const std::string& text) { options.learn_kernel = to_choice(text, {"none", "fmin_l_bfgs_b"}) == 1; });
    command.add_option("--n-restarts-optimizer", "N", "More searches, from random parameters (default: 0)",
                       [&](const std::string& text) { options.restarts = to_integer(text, 0); });
    command.add_option("--learn-noise", "yes|no", "Learn a variance of noise beside --alpha (default: yes)",
                       [&](const std::string& text) { options.learn_noise = to_boolean(text); });
    command.add_option("--alpha", "NUMBER", "The known variance of the scaled target's noise (default: 1e-10)",
                       [&](const std::string& text) { options.alpha = {to_not_negative(text)}; });
    add_solver_options(command, options.solver, options.tol);
    return {.target = Target::standardized_numbers,
            .normalize = Normalize::standard,
            .check_options =
                [arguments] {
                    for (const std::string& name : arguments->options.fixed)
                        to_choice(name, {"factor", "scale", "period", "alpha", "gamma"});
                },
            .fit = [arguments](const Context& context,
                               const Training& training) { return fit_gp(*arguments, context, training); },
            .shards = true,
            .checkpoints = true,
            .plot = plot_band};
}

class GpPredictor : public ExpansionPredictor {
public:
    GpPredictor(const GaussianProcessModel& model, const io::Schema& schema)
        : ExpansionPredictor(model.parts().expansion, schema),
          model_(model),
          kernel_(stretched(model.parts().expansion.kernel,
                            scaling_factors(schema, model.parts().expansion.points.cols(), -1))),
          target_scale_(schema.target.scale * model.parts().scales.front()) {}

    void describe(Report& report) const override {
        const GaussianProcessParts& parts = model_.parts();
        report.add("kernel", readable_text(kernel_));
        report.add("noise_deviation", std::sqrt(parts.noise) * target_scale_);
        if (parts.likelihood) report.add("log_marginal_likelihood", parts.likelihood->value);
        add_summary(report, parts.summary);
    }

    void add_scores(Report& report, const Context& context, const Table& table) const override {
        require_numeric_target(table);
        const std::vector<double> means = answers(context, table);
        add_regression_scores(report, table.y, means);
        // Each deviation by CG is a solve of its own, which a score should not wait for.
        constexpr Index most_rows = 40000;
        if (model_.parts().targets.rows() > most_rows) return;
        const std::vector<double> widths = deviations(context, table);
        Index covered = 0;
        for (Index i = 0; i < table.rows(); ++i)
            covered += std::abs(table.y[i] - means[i]) <= half_width_95 * widths[i] ? 1 : 0;
        report.add("coverage_95", static_cast<double>(covered) / static_cast<double>(table.rows()));
    }

private:
    std::vector<double> model_answers(const Context& context, const Table& table) const override {
        return first_column(predict(context, model_, table.x));
    }
    std::vector<double> model_deviations(const Context& context, const Table& table) const override {
        return first_column(predict_deviation(context, model_, table.x));
    }

    GaussianProcessModel model_;
    Kernel kernel_;  ///< In the file's units.
    double target_scale_;
};

}  // namespace

Kind gp_kind() {
    return {"gp", "Gaussian process regression, with error bars", gp_trainer,
            make_predictor<GpPredictor, GaussianProcessModel>};
}

}  // namespace mercer::cli
