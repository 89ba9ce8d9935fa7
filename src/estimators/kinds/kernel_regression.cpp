#include "estimators/kernel_choice.hpp"
#include "estimators/kinds/expansion.hpp"
#include "kernels/kernel_impl.hpp"
#include "mercer/svm.hpp"
#include "models/regression/fit.hpp"

namespace mercer::estimators {
namespace {

class Ridge final : public ExpansionModel<Ridge, KernelRidgeModel> {
public:
    using ExpansionModel::ExpansionModel;
    static constexpr std::string_view kind = "kernel-ridge";

    template <class Visitor>
    static void name_parts(Visitor& part, PartsFor<Visitor, Parts> model) {
        name_expansion(part, model.expansion);
        name_solve(part, model.summary);
    }

    Record summary(const Encoding& /*encoding*/) const override {
        Record summary = {{"kernel", readable_text(expansion().kernel)}};
        if (!parameters()["n_centers"].is_null() || !parameters()["centers"].is_null())
            summary.set("centers", expansion().points.rows());
        add_solve(summary, model().parts().summary);
        return summary;
    }
};

class RidgeTrainer final : public Trainer {
public:
    explicit RidgeTrainer(KernelRidgeOptions options = {}, std::optional<Kernel> kernel = {})
        : options_(std::move(options)),
          kernel_{.name = "linear", .expression = std::move(kernel), .gamma = {}, .coef0 = 1} {
        static constexpr std::array<std::string_view, 7> names = {"linear",  "rbf",       "poly", "polynomial",
                                                                  "sigmoid", "laplacian", "chi2"};
        table.numbers("alpha", options_.alpha, not_negative, "The weight of the penalty");
        kernel_.declare(table, names);
        declare_solver(table, options_.solver, options_.tol);
        table.integer("n_centers", options_.center_count, 1,
                      "Fit on this many random rows as centres (Nyström), in time linear in the rows. Unless a "
                      "kernel or gamma is given, the program then standardises the features");
        table.rows("centers", options_.centers, "Fit on these centres");
        table.seed(options_.seed);
    }

    void check() const override {
        if (options_.center_count && options_.centers) throw ParameterError("give `n_centers` or `centers`, not both");
    }

    std::string why_unused(std::string_view name, bool is_searched) const override {
        return kernel_.why_unused(name, is_searched);
    }

    Normalize first_try_normalize(Normalize usual) const override {
        return options_.center_count && kernel_.follows_data() ? Normalize::standard : usual;
    }

    ModelPointer fit(Fit& fit) override {
        options_.kernel = kernel_.resolve(fit.context, fit.data.x);
        const auto [model, by_least_squares] =
            train(fit.context, dense(fit.data.x), fit.data.y, options_, fit.data.sample_weight);
        if (by_least_squares) {
            fit.warn(Warning::Cause::poor_fit,
                     "the kernel matrix plus `alpha` is not positive definite, so the weights are a least-squares "
                     "solution: raise `alpha`, or change the kernel");
        } else {
            warn_unless_solved(fit, model.parts().summary, "raise `alpha`, or scale the features");
        }
        warn_if_collapsed(fit, model.parts().expansion);
        return Ridge::wrap(model);
    }

private:
    KernelRidgeOptions options_;
    KernelChoice kernel_;
};

class Rbf final : public ExpansionModel<Rbf, RbfModel> {
public:
    using ExpansionModel::ExpansionModel;
    static constexpr std::string_view kind = "rbf";

    template <class Visitor>
    static void name_parts(Visitor& part, PartsFor<Visitor, Parts> model) {
        name_expansion(part, model.expansion);
        part("iterations", model.iterations);
        part("gain", model.gain);
        part("converged", model.converged);
        part("device", model.device);
    }

    Record summary(const Encoding& /*encoding*/) const override {
        return {{"kernel", expansion().kernel},
                {"centers", expansion().points.rows()},
                {"iterations", model().parts().iterations},
                {"device", model().parts().device}};
    }
};

class RbfTrainer final : public Trainer {
public:
    explicit RbfTrainer(RbfOptions options = {}) : options_(std::move(options)) {
        const auto set_kernel = [this](const Value& value) {
            follows_data_ = value == "scale";
            options_.kernel = value.is_null() || follows_data_ ? RbfOptions().kernel : to_kernel(value);
        };
        table.integer("n_centers", options_.centers, 1, "How many centres");
        table
            .custom(
                "kernel", "KERNEL", "Such as 'gaussian(1.5)', or scale for a scale of √(features × variance / 2)",
                [this] { return follows_data_ ? Value("scale") : options_.kernel; }, set_kernel)
            .written(Syntax::text);
        table.number("alpha", options_.alpha, not_negative, "The penalty on the squared weights");
        table.number("tol", options_.tol, open_unit, "Stop once steps lower the loss by less than this fraction");
        table.integer("max_iter", options_.max_iterations, 0, "The most steps; with 0 the centres stay put");
        table.seed(options_.seed);
    }

    ModelPointer fit(Fit& fit) override {
        if (std::exchange(follows_data_, false)) options_.kernel = Kernel::rbf(scale_gamma(fit.context, fit.data.x));
        const RbfModel model = train(fit.context, dense(fit.data.x), fit.data.y, options_);
        if (!model.parts().converged) {
            fit.warn(Warning::Cause::not_converged,
                     "after `max_iter={}` steps, each still lowers the loss by {:.2g} of it: raise `max_iter` or `tol`",
                     options_.max_iterations, model.parts().gain);
        }
        warn_if_collapsed(fit, model.parts().expansion);
        return Rbf::wrap(model);
    }

private:
    RbfOptions options_;
    bool follows_data_ = false;
};

}  // namespace

std::vector<Kind> kernel_regression_kinds() {
    return {make_kind<RidgeTrainer, Ridge>(
                {.name = "kernel-ridge",
                 .summary = "Kernel ridge regression",
                 .task = Task::regression,
                 .takes_sample_weight = true,
                 .shards = true,
                 .first_try = {.parameters = {{"kernel", "rbf"}, {"gamma", "scale"}, {"coef0", 0}},
                               .standardize_y = true}}),
            make_kind<RbfTrainer, Rbf>(
                {.name = "rbf",
                 .summary = "Radial basis network, whose centres move",
                 .task = Task::regression,
                 .first_try = {.parameters = {{"kernel", "scale"}, {"random_state", 0}}, .standardize_y = true}})};
}

}  // namespace mercer::estimators

namespace mercer {

KernelRidgeModel fit(const Context& context, MatrixView x, MatrixView y, const KernelRidgeOptions& options,
                     std::span<const double> sample_weight) {
    return fit_typed(context, "kernel-ridge", estimators::RidgeTrainer(options, options.kernel),
                     [&](const Context& bound) { return train(bound, x, y, options, sample_weight).model; });
}

RbfModel fit(const Context& context, MatrixView x, MatrixView y, const RbfOptions& options) {
    return fit_typed(context, "rbf", estimators::RbfTrainer(options),
                     [&](const Context& bound) { return train(bound, x, y, options); });
}

}  // namespace mercer
