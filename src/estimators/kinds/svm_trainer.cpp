#include <algorithm>
#include <array>

#include "core/communicator.hpp"
#include "core/context_impl.hpp"
#include "estimators/class_weights.hpp"
#include "estimators/kernel_choice.hpp"
#include "estimators/kinds/svm_model.hpp"
#include "estimators/trainer.hpp"
#include "models/svm/collapse.hpp"
#include "models/svm/fit.hpp"
#include "ops/device/sharded_rows.hpp"

namespace mercer::estimators {
namespace {

using enum Warning::Cause;

constexpr std::array<std::string_view, 5> kernel_names = {"rbf", "linear", "poly", "sigmoid", "precomputed"};
constexpr std::array<std::string_view, 2> solver_names = {"exact", "chunked"};

/// The place of `value` in `list`, which gains it if need be.
template <class T>
Index place_in(std::vector<T>& list, const T& value) {
    const auto place = std::ranges::find(list, value) - list.begin();
    if (place == std::ssize(list)) list.push_back(value);
    return place;
}

template <class Options>
class SvmTrainer final : public Trainer {
    static constexpr bool classifies = std::is_same_v<Options, SvcOptions>;
    static constexpr bool regresses = std::is_same_v<Options, SvrOptions>;

public:
    /// Typed options have a kernel of their own, or else take the default.
    explicit SvmTrainer(const Options& options, bool is_precomputed = false)
        : options_(options),
          kernel_{is_precomputed ? "precomputed" : "rbf", is_precomputed ? std::nullopt : options.kernel, "scale"},
          is_chunked_(options.chunking.has_value()),
          chunking_(options.chunking.value_or(Chunking())) {
        declare_formulation();
        kernel_.declare(table, kernel_names);
        table.number("tol", options_.tol, above_zero, "The violation of optimality that counts as solved");
        table
            .integer("max_iter", options_.max_iter, INT64_MIN,
                     "The most steps for a decision function; -1 is 1e7, or 100 a row")
            .free_on_resume();
        table.boolean("shrinking", options_.shrinking, "Whether large problems set settled rows aside")
            .free_on_resume();
        table
            .choice("solver", is_chunked_, solver_names,
                    "chunked starts the exact solver from chunks that are solved apart")
            .free_on_resume();
        table.integer("chunk_size", chunking_.size, 2, "The most rows in a chunk").free_on_resume();
        table
            .number("chunk_keep", chunking_.keep, closed_unit,
                    "Of the rows that a chunk does not need, the fraction that stays")
            .free_on_resume();
    }

    std::string_view kind() const {
        if constexpr (classifies) return options_.nu ? "nu-svc" : "svc";
        if constexpr (regresses) return options_.nu ? "nu-svr" : "svr";
        return "one-class";
    }

    std::string why_unused(std::string_view name, bool is_searched) const override {
        return name.starts_with("chunk_") && !is_chunked_ ? "goes with `solver=chunked`"
                                                          : kernel_.why_unused(name, is_searched);
    }

    ModelPointer fit(Fit& fit) override {
        const Samples x = samples(fit.data);
        const Options options = resolved(fit, x);
        const std::span<const double> weights = fit.data.sample_weight;
        const auto train_and_check = [&](const auto&... y) {
            const auto model = train(fit.context, x, y..., options, weights);
            const FitSummary& summary = model.parts().summary;
            if (!summary.converged) {
                warn_of_violation(fit, summary.violation);
            } else if constexpr (classifies) {
                warn_of(fit, find_collapse(fit.context, model, x, y..., weights, options.nu.has_value()));
            } else {
                warn_of(fit, find_collapse(fit.context, model, x, y..., weights));
            }
            return SvmOf<std::remove_cvref_t<decltype(model.parts())>>::wrap(model);
        };
        if constexpr (classifies || regresses) {
            return train_and_check(targets(fit.data));
        } else {
            return train_and_check();
        }
    }

    std::map<Label, double> class_weights(const Context& context, const Dataset& data) override {
        return class_weights_.resolve(context, data);
    }

    bool is_pairwise() const override { return kernel_.name == "precomputed"; }

    Record default_grid(const Context& context, const Dataset& data) const override {
        Record grid;
        if (table.values().contains("C")) grid.set("C", std::vector{0.1, 1.0, 10.0, 100.0});
        if (!kernel_.has_gamma()) return grid;
        const double gamma = scale_gamma(context, data.x);
        grid.set("gamma", std::vector{gamma / 16, gamma / 4, gamma, 4 * gamma, 16 * gamma});
        return grid;
    }

    std::optional<std::vector<std::string>> one_pass_options(Index classes, const Outputs& wanted) const override {
        if constexpr (classifies || regresses) {
            if (!wanted.probabilities && (!wanted.decisions || classes == 2))
                return options_.nu ? std::vector<std::string>{"gamma"} : std::vector<std::string>{"C", "gamma"};
        }
        return std::nullopt;
    }

    std::vector<Predictions> cross_validate(Fit& fit, std::span<Trainer* const> points,
                                            std::span<const Fold> folds) override {
        std::vector<Predictions> found;
        if constexpr (classifies || regresses) {
            const Samples x = samples(fit.data);
            SvmGrid grid;
            std::vector<Value> gammas;
            std::vector<std::pair<Index, Index>> places;
            for (const Trainer* point : points) {
                const auto& other = static_cast<const SvmTrainer&>(*point);
                const Index kernel = place_in(gammas, kernel_.has_gamma() ? other.kernel_.gamma : Value());
                if (kernel == std::ssize(grid.kernels) && !is_pairwise())
                    grid.kernels.push_back(other.kernel_.resolve(fit.context, x));
                places.emplace_back(kernel, options_.nu ? 0 : place_in(grid.Cs, other.options_.C));
            }
            const Validation result =
                validate(fit.context, x, targets(fit.data), resolved(fit, x), folds, grid, fit.data.sample_weight);
            if (!result.converged) warn_of_violation(fit, result.violation);
            const std::vector<Label> classes = all_classes(*fit.context.impl().communicator, fit.data.labels);
            for (const auto& [kernel, cost] : places)
                found.push_back(
                    predictions_at(result, kernel * std::max<Index>(std::ssize(grid.Cs), 1) + cost, classes));
        }
        return found;
    }

private:
    void declare_formulation() {
        constexpr std::string_view nu_help = "At most this fraction of the rows are errors, and at least it support";
        if constexpr (classifies || regresses) {
            if (regresses || !options_.nu)
                table.number("C", options_.C, above_and_up_to(0, infinity),
                             "The price of an error; higher fits more closely");
            if (options_.nu) table.number("nu", *options_.nu, above_and_up_to(0, 1), nu_help);
            table
                .boolean("probability", options_.probability,
                         classifies ? "Calibrate probabilities on five folds"
                                    : "Estimate the errors' deviation on five folds")
                .as_flag()
                .free_on_resume();
            table.seed(options_.seed);
        } else {
            table.number("nu", options_.nu, above_and_up_to(0, 1), nu_help);
        }
        if constexpr (regresses) {
            if (!options_.nu)
                table.number("epsilon", options_.epsilon, not_negative,
                             "The error that costs nothing, in the target as it is trained on");
        }
        if constexpr (classifies) {
            if (!options_.nu) {
                class_weights_ = ClassWeights(options_.class_weight);
                class_weights_.declare(table);
            }
            table
                .boolean("break_ties", break_ties_,
                         "Give a tied vote to the class with the largest margins, not the first")
                .as_flag()
                .free_on_resume();
        }
    }

    Samples samples(const Dataset& data) const {
        return is_pairwise() && data.x.dense() != nullptr ? Precomputed{*data.x.dense()} : data.x;
    }

    static auto targets(const Dataset& data) {
        if constexpr (classifies) {
            return std::span<const Label>(data.labels);
        } else {
            return one_target(data);
        }
    }

    Options resolved(const Fit& fit, const Samples& x) {
        if (x.precomputed() != nullptr) kernel_ = {"precomputed", std::nullopt, kernel_.gamma};
        Options options = options_;
        // Without a kernel the fit takes this one, and finds its gamma once the rows are on the device.
        const bool is_default = kernel_.is_named() && kernel_.name == "rbf" && kernel_.gamma == "scale";
        if (!is_default && !is_pairwise()) options.kernel = kernel_.resolve(fit.context, x);
        if (is_chunked_) options.chunking = chunking_;
        if constexpr (classifies) options.class_weight = class_weights(fit.context, fit.data);
        return options;
    }

    static Predictions predictions_at(const Validation& result, Index point, std::span<const Label> classes) {
        const auto row_of = [point](const Matrix& matrix) {
            return Matrix::copy_of(MatrixView(&matrix.view().at<double>(point, 0), matrix.cols(), 1));
        };
        if (regresses) return {.values = row_of(result.answers)};
        Predictions found{.decisions = classes.size() == 2 ? row_of(result.decisions) : Matrix()};
        for (Index slot = 0; slot < result.answers.cols(); ++slot)
            found.labels.push_back(classes[static_cast<Index>(result.answers(point, slot))]);
        return found;
    }

    void warn_of_violation(Fit& fit, double violation) const {
        fit.warn(
            not_converged,
            "the fit did not converge: it stopped at a violation of {:.3g}, above `tol={}`. Scale the features with "
            "`normalize=standard`, or try {}a higher `max_iter`",
            violation, options_.tol, table.values().contains("C") ? "a lower `C` or " : "");
    }

    void warn_of(Fit& fit, Collapse collapse) const {
        if (collapse == Collapse::none) return;
        const bool is_narrow = collapse == Collapse::narrow_kernel;
        const std::string_view fix = is_narrow         ? "a smaller `gamma`"
                                     : kind() == "svc" ? "a larger `C` or `class_weight=balanced`"
                                     : kind() == "svr" ? "a larger `C` or a smaller `epsilon`"
                                     : regresses       ? "a larger `C`"
                                                       : "another `nu`";
        fit.warn(
            poor_fit,
            "the model gives one {} to nearly every input: the fit collapsed to a constant{}. Scale the features with "
            "`normalize=standard`, or try {}",
            classifies ? "class" : "value",
            is_narrow ? " away from the training rows, as the kernel is too narrow to reach from one to the next" : "",
            fix);
    }

    Options options_;
    KernelChoice kernel_;
    bool is_chunked_;
    Chunking chunking_;
    ClassWeights class_weights_;
    bool break_ties_ = false;
};

template <class Options, class... Targets>
auto fit_svm(const Context& context, const Samples& x, const Options& options, std::span<const double> weights,
             Targets... y) {
    const SvmTrainer<Options> trainer(options, x.precomputed() != nullptr);
    return fit_typed(context, trainer.kind(), trainer,
                     [&](const Context& bound) { return train(bound, x, y..., options, weights); });
}

template <class Options, class Target>
Validation validate_svm(const Context& context, const Samples& x, std::span<const Target> y, const Options& options,
                        std::span<const Fold> folds, const SvmGrid& grid, std::span<const double> weights) {
    const SvmTrainer<Options> trainer(options);
    check_typed(context, trainer.kind(), trainer);
    return validate(context, x, y, options, folds, grid, weights);
}

template <class Parts, class Options>
Kind svm_kind(const char* name, const char* summary, Task task, const Options& defaults) {
    return make_kind<SvmTrainer<Options>, SvmOf<Parts>>({.name = name,
                                                         .summary = summary,
                                                         .task = task,
                                                         .takes_sample_weight = true,
                                                         .keeps_rows_sparse = true,
                                                         .is_svm = true,
                                                         .shards = true,
                                                         .checkpoints = true,
                                                         .first_try = {.standardize_y = task == Task::regression}},
                                                        defaults);
}

}  // namespace

std::vector<Kind> svm_kinds() {
    using enum Task;
    return {svm_kind<SvcParts>("svc", "C-support vector classifier, one-vs-one", classification, SvcOptions()),
            svm_kind<SvcParts>("nu-svc", "Support vector classifier with a fraction of errors in place of C",
                               classification, SvcOptions{.nu = 0.5}),
            svm_kind<SvrParts>("svr", "Epsilon-support vector regression", regression, SvrOptions()),
            svm_kind<SvrParts>("nu-svr", "Support vector regression that finds its own epsilon", regression,
                               SvrOptions{.nu = 0.5}),
            svm_kind<OneClassParts>("one-class", "One-class SVM, which finds outliers", outlier_detection,
                                    OneClassOptions())};
}

}  // namespace mercer::estimators

namespace mercer {

SvcModel fit(const Context& context, const Samples& x, std::span<const Label> labels, const SvcOptions& options,
             std::span<const double> sample_weight) {
    return estimators::fit_svm(context, x, options, sample_weight, labels);
}

SvrModel fit(const Context& context, const Samples& x, std::span<const double> targets, const SvrOptions& options,
             std::span<const double> sample_weight) {
    return estimators::fit_svm(context, x, options, sample_weight, targets);
}

OneClassModel fit(const Context& context, const Samples& x, const OneClassOptions& options,
                  std::span<const double> sample_weight) {
    return estimators::fit_svm(context, x, options, sample_weight);
}

Validation cross_validate(const Context& context, const Samples& x, std::span<const Label> labels,
                          const SvcOptions& options, std::span<const Fold> folds, const SvmGrid& grid,
                          std::span<const double> sample_weight) {
    return estimators::validate_svm(context, x, labels, options, folds, grid, sample_weight);
}

Validation cross_validate(const Context& context, const Samples& x, std::span<const double> targets,
                          const SvrOptions& options, std::span<const Fold> folds, const SvmGrid& grid,
                          std::span<const double> sample_weight) {
    return estimators::validate_svm(context, x, targets, options, folds, grid, sample_weight);
}

}  // namespace mercer
