#include "models/pca/kernel_pca.hpp"

#include <algorithm>
#include <array>

#include "estimators/kernel_choice.hpp"
#include "estimators/trainer.hpp"
#include "kernels/kernel_impl.hpp"

namespace mercer::estimators {
namespace {

constexpr std::array<std::string_view, 3> input_names = {"points", "directions", "precomputed"};

/// The name that stands for the input, if one does.
std::optional<std::string> kernel_name_of(KernelPcaInput input, const Kernel& kernel) {
    if (input == KernelPcaInput::precomputed) return "precomputed";
    const bool is_cosine = input == KernelPcaInput::directions && kernel.to_string() == Kernel::linear().to_string();
    return is_cosine ? std::optional("cosine") : std::nullopt;
}

class Components final : public ModelOf<Components, KernelPcaModel> {
public:
    using ModelOf::ModelOf;

    template <class Visitor>
    static void name_parts(Visitor& part, PartsFor<Visitor, Parts> model) {
        part("kernel", model.kernel);
        part("input", model.input, input_names);
        part("iterations", model.iterations);
        part("residual", model.residual);
        part("converged", model.converged);
        part("inverse_converged", model.inverse_converged);
        part("device", model.device);
        part("points", model.points);
        part("eigenvalues", model.eigenvalues);
        part("eigenvectors", model.eigenvectors);
        part("kernel_means", model.kernel_means);
        part("inverse_weights", model.inverse_weights);
    }

    Signature signature() const override {
        return {"kernel-pca", model().parts().points.cols(), model().parts().points.dtype()};
    }

    Predictions predict(const Context& context, const Samples& x, const Outputs& wanted) const override {
        return {.values = wanted.values ? mercer::predict(context, model(), dense(x)) : Matrix()};
    }

    std::string prediction_device(const Context& context, const Samples& x) const override {
        return mercer::prediction_device(context, model(), dense(x));
    }

    Record summary(const Encoding& /*encoding*/) const override {
        const Parts& fitted = model().parts();
        Record summary = {
            {"kernel", kernel_name_of(fitted.input, fitted.kernel).value_or(readable_text(fitted.kernel))},
            {"components", fitted.eigenvalues.size()},
            {"eigenvalues", fitted.eigenvalues}};
        if (fitted.iterations > 0) summary.update({{"iterations", fitted.iterations}, {"residual", fitted.residual}});
        summary.set("device", fitted.device);
        return summary;
    }

    Parameters implied_parameters() const override {
        const Parts& fitted = model().parts();
        return {{"kernel", kernel_name_of(fitted.input, fitted.kernel).value_or(fitted.kernel.to_string())}};
    }
};

class KernelPcaTrainer final : public Trainer {
public:
    KernelPcaTrainer() { declare(); }

    explicit KernelPcaTrainer(const KernelPcaOptions& options)
        : options_(options), solver_(options.stores_matrix ? Solver::dense : Solver::automatic) {
        const std::optional<std::string> name = kernel_name_of(options.input, options.kernel);
        kernel_.name = name.value_or("");
        if (!name) kernel_.expression = options.kernel;
        declare();
    }

    void check() const override {
        if (options_.fit_inverse_transform && is_pairwise())
            throw ParameterError("`fit_inverse_transform` needs the rows' features, which a precomputed kernel lacks");
    }

    std::string why_unused(std::string_view name, bool is_searched) const override {
        return kernel_.why_unused(name, is_searched);
    }

    bool is_pairwise() const override { return kernel_.name == "precomputed"; }
    bool minds_scales() const override { return !is_pairwise(); }
    Normalize first_try_normalize(Normalize usual) const override {
        return kernel_.follows_data() ? usual : Normalize::none;
    }

    ModelPointer fit(Fit& fit) override {
        if (kernel_.name == "cosine") options_.input = KernelPcaInput::directions;
        if (is_pairwise()) options_.input = KernelPcaInput::precomputed;
        if (options_.input == KernelPcaInput::points) options_.kernel = kernel_.resolve(fit.context, fit.data.x);
        options_.stores_matrix = solver_ == Solver::dense;
        const KernelPcaModel model = train(fit.context, dense(fit.data.x), options_);
        const KernelPcaParts& fitted = model.parts();
        if (!fitted.converged) {
            fit.warn(Warning::Cause::not_converged,
                     "after {} products with the kernel matrix, the components have a residual of {:.2g}: raise "
                     "`max_iter` or `tol`{}",
                     fitted.iterations, fitted.residual,
                     is_pairwise() ? ", and check that the matrix is symmetric" : "");
        }
        if (!fitted.inverse_converged)
            fit.warn(Warning::Cause::not_converged, "the inverse transform's solve did not converge: raise `alpha`");
        return Components::wrap(model);
    }

private:
    /// scikit-learn's. The last two are the default under other names.
    enum class Solver : std::uint8_t { automatic, dense, arpack, randomized };

    void declare() {
        static constexpr std::array<std::string_view, 8> kernels = {"linear", "rbf",       "poly", "sigmoid",
                                                                    "cosine", "laplacian", "chi2", "precomputed"};
        static constexpr std::array<std::string_view, 4> solvers = {"auto", "dense", "arpack", "randomized"};
        table.integer("n_components", options_.components, 1,
                      "How many; none takes all, for which the kernel matrix is stored");
        kernel_.declare(table, kernels);
        table.number("alpha", options_.alpha, not_negative, "The penalty of the inverse transform's regression");
        table.boolean("fit_inverse_transform", options_.fit_inverse_transform,
                      "Whether to learn the way back to rows, for Python and C++");
        table.choice("eigen_solver", solver_, solvers, "dense keeps the kernel's values between products");
        table.number("tol", options_.tol, from_and_under(0, 1),
                     "On each component's relative residual; 0 takes 1e-4 in float32 and 1e-6 in float64");
        table.integer("max_iter", options_.max_iterations, 1, "The most products with the matrix; none takes 300");
        table.boolean("remove_zero_eig", options_.remove_zero_eigenvalues,
                      "Whether to drop the components whose eigenvalue is 0");
        table.seed(options_.seed);
    }

    KernelPcaOptions options_;
    KernelChoice kernel_{.name = "linear", .expression = {}, .gamma = {}, .coef0 = 1};
    Solver solver_ = Solver::automatic;
};

}  // namespace

std::vector<Kind> kernel_pca_kinds() {
    return {make_kind<KernelPcaTrainer, Components>(
        {.name = "kernel-pca",
         .summary = "Kernel principal components",
         .task = Task::embedding,
         .first_try = {.parameters = {{"n_components", 2}, {"kernel", "rbf"}, {"gamma", "scale"}},
                       .normalize = Normalize::standard}})};
}

}  // namespace mercer::estimators

namespace mercer {

KernelPcaModel fit(const Context& context, MatrixView x, const KernelPcaOptions& options) {
    return fit_typed(context, "kernel-pca", estimators::KernelPcaTrainer(options),
                     [&](const Context& bound) { return train(bound, x, options); });
}

}  // namespace mercer
