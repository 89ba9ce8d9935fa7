#include "kinds/kernel_regression.hpp"

#include <fmt/format.h>

#include <cmath>

#include "console.hpp"
#include "kernels/kernel_impl.hpp"
#include "kinds/kernel_options.hpp"
#include "models/regression/expansion.hpp"
#include "models/regression/solver_choice.hpp"
#include "option_values.hpp"

namespace mercer::cli {

ExpansionPredictor::ExpansionPredictor(KernelExpansion expansion, const io::Schema& schema)
    : Regressor(schema), expansion_(std::move(expansion)) {
    if (expansion_.weights.cols() == 1) return;
    throw FormatError(fmt::format("the model has {} targets, and the program takes one; load it in Python or C++",
                                  expansion_.weights.cols()));
}

std::string ExpansionPredictor::device(const Context& context, const Table& table) const {
    return prediction_device(context, expansion_, table.x);
}

void ExpansionPredictor::warn_of_poor_fit(const Context& /*context*/, const Table& /*training*/) const {
    if (expansion_.collapsed)
        warn("the model gives one value to nearly every input; try --normalize standard, or another kernel");
}

void add_solver_options(Command& command, LinearSolver& solver, double& tol) {
    command.add_option("--solver", "auto|cholesky|cg", "cg never stores the kernel matrix (default: auto)",
                       [&](const std::string& text) {
                           solver = static_cast<LinearSolver>(to_choice(text, {"auto", "cholesky", "cg"}));
                       });
    command.add_option("--tol", "NUMBER", "On the relative residual (default: 1e-4)",
                       [&](const std::string& text) { tol = to_share(text); });
}

void add_summary(Report& report, const SolveSummary& summary) {
    report.add("solver", name_of(summary.solver));
    if (summary.solver == LinearSolver::cg) report.add("iterations", summary.iterations);
    report.add("residual", summary.residual);
    report.add("device", summary.device);
}

void warn_unless_solved(const SolveSummary& summary) {
    if (!summary.converged)
        warn(fmt::format("the solve reached a residual of {:.2g}, above --tol; raise --alpha", summary.residual));
}

namespace {

struct RidgeArguments {
    KernelOptions kernel;
    KernelRidgeOptions options;
};

Trainer ridge_trainer(Command& command) {
    const auto arguments = std::make_shared<RidgeArguments>();
    KernelRidgeOptions& options = arguments->options;
    command.add_option("--alpha", "NUMBER", "The weight of the penalty (default: 1)",
                       [&](const std::string& text) { options.alpha = {to_not_negative(text)}; });
    arguments->kernel.add_to(command);
    add_solver_options(command, options.solver, options.tol);
    const auto fit_ridge = [arguments](const Context& context, const Training& training) -> Fitted {
        const Table& table = training.table;
        KernelRidgeOptions own = arguments->options;
        own.kernel = arguments->kernel.resolve(context, table.x.view());
        const KernelRidgeModel model = fit(context, table.x, as_column(table.y), own, training.sample_weight);
        warn_unless_solved(model.parts().summary);
        return {model,
                {{"alpha", own.alpha.front()},
                 {"kernel", own.kernel.to_string()},
                 {"solver", name_of(own.solver)},
                 {"tol", own.tol}}};
    };
    return {.target = Target::standardized_numbers,
            .takes_weights = true,
            .check_options = [arguments] { arguments->kernel.check(); },
            .fit = fit_ridge,
            .shards = true};
}

class RidgePredictor : public ExpansionPredictor {
public:
    RidgePredictor(const KernelRidgeModel& model, const io::Schema& schema)
        : ExpansionPredictor(model.parts().expansion, schema), model_(model) {}

    void describe(Report& report) const override {
        report.add("kernel", readable_text(model_.parts().expansion.kernel));
        add_summary(report, model_.parts().summary);
    }

private:
    std::vector<double> model_answers(const Context& context, const Table& table) const override {
        return first_column(predict(context, model_, table.x));
    }

    KernelRidgeModel model_;
};

struct RbfArguments {
    std::optional<Kernel> kernel;
    RbfOptions options;
};

Fitted fit_rbf(const RbfArguments& arguments, const Context& context, const Training& training) {
    const Table& table = training.table;
    RbfOptions options = arguments.options;
    options.kernel = arguments.kernel ? *arguments.kernel : Kernel::rbf(scale_gamma(context, table.x.view()));
    options.seed = training.seed;
    const RbfModel model = fit(context, table.x, as_column(table.y), options);
    if (!model.parts().converged) {
        warn(fmt::format("after {} steps, each still lowers the loss by {:.2g} of it; raise --max-iter or --tol",
                         options.max_iterations, model.parts().gain));
    }
    return {model,
            {{"n_centers", options.centers},
             {"kernel", options.kernel.to_string()},
             {"alpha", options.alpha},
             {"tol", options.tol},
             {"max_iter", options.max_iterations}}};
}

Trainer rbf_trainer(Command& command) {
    const auto arguments = std::make_shared<RbfArguments>();
    RbfOptions& options = arguments->options;
    command.add_option("--n-centers", "N", "How many centres (default: 100)",
                       [&](const std::string& text) { options.centers = to_integer(text, 1); });
    command.add_option("--kernel", "KERNEL", "Such as 'gaussian(1.5)' (default: a scale of √(features × variance / 2))",
                       [&own = *arguments](const std::string& text) { own.kernel = to_kernel_expression(text); });
    command.add_option("--alpha", "NUMBER", "The penalty on the squared weights (default: 0.001)",
                       [&](const std::string& text) { options.alpha = to_not_negative(text); });
    command.add_option("--tol", "SHARE", "Stop once steps lower the loss by less than this share (default: 0.001)",
                       [&](const std::string& text) { options.tol = to_share(text); });
    command.add_option("--max-iter", "N", "The most steps; with 0 the centres stay put (default: 200)",
                       [&](const std::string& text) { options.max_iterations = to_integer(text, 0); });
    return {.target = Target::standardized_numbers,
            .fit = [arguments](const Context& context, const Training& training) {
                return fit_rbf(*arguments, context, training);
            }};
}

class RbfPredictor : public ExpansionPredictor {
public:
    RbfPredictor(const RbfModel& model, const io::Schema& schema)
        : ExpansionPredictor(model.parts().expansion, schema), model_(model) {}

    void describe(Report& report) const override {
        const RbfParts& parts = model_.parts();
        report.add("kernel", parts.expansion.kernel.to_string());
        report.add("centers", parts.expansion.points.rows());
        report.add("iterations", parts.iterations);
        report.add("device", parts.device);
    }

private:
    std::vector<double> model_answers(const Context& context, const Table& table) const override {
        return first_column(predict(context, model_, table.x));
    }

    RbfModel model_;
};

}  // namespace

Kind kernel_ridge_kind() {
    return {"kernel-ridge", "Kernel ridge regression", ridge_trainer, make_predictor<RidgePredictor, KernelRidgeModel>};
}

Kind rbf_kind() {
    return {"rbf", "Radial basis network, whose centres move", rbf_trainer, make_predictor<RbfPredictor, RbfModel>};
}

}  // namespace mercer::cli
