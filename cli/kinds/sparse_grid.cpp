#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "console.hpp"
#include "kinds/classifier.hpp"
#include "kinds/regressor.hpp"
#include "math/basis_rules.hpp"
#include "models/sparse_grid/grid.hpp"
#include "models/sparse_grid/model.hpp"
#include "option_values.hpp"

namespace mercer::cli {
namespace {

void add_options(Command& command, SparseGridOptions& options) {
    command.add_option("--level", "N", "Of the regular grid that the fit starts from (default: 3)",
                       [&](const std::string& text) { options.level = to_integer(text, 1, most_level); });
    command.add_option("--basis", "hat|modified|boundary", "The grid's functions (default: modified)",
                       [&](const std::string& text) {
                           options.basis = static_cast<GridBasis>(to_choice(text, {"hat", "modified", "boundary"}));
                       });
    command.add_option("--alpha", "NUMBER", "The weight of the penalty (default: 1e-5)",
                       [&](const std::string& text) { options.alpha = to_not_negative(text); });
    command.add_option("--penalty", "identity|level", "Whether finer points cost more (default: identity)",
                       [&](const std::string& text) {
                           options.penalty = static_cast<GridPenalty>(to_choice(text, {"identity", "level"}));
                       });
    command.add_option("--refinements", "N", "How often to add points and solve again (default: 0)",
                       [&](const std::string& text) { options.refinements = to_integer(text, 0); });
    command.add_option("--refine-points", "N", "The points that get children each time (default: 10)",
                       [&](const std::string& text) { options.refine_points = to_integer(text, 1); });
    command.add_option("--coarsen-threshold", "NUMBER",
                       "At the end, drop childless points of smaller coefficient (default: 0)",
                       [&](const std::string& text) { options.coarsen_threshold = to_not_negative(text); });
    command.add_flag("--early-stopping", "Keep the grid that does best on held-out training rows",
                     options.early_stopping);
    command.add_option("--validation-fraction", "SHARE", "The share of those rows (default: 0.1)",
                       [&](const std::string& text) {
                           options.validation_fraction = to_share(text);
                           if (options.validation_fraction == 1) throw UsageError("1 leaves no row to train on");
                       });
    command.add_option("--n-iter-no-change", "N", "Stop after this many grids that do no better (default: 3)",
                       [&](const std::string& text) { options.n_iter_no_change = to_integer(text, 1); });
    command.add_option("--tol", "NUMBER", "The relative residual at which a solve ends (default: 1e-6)",
                       [&](const std::string& text) { options.tol = to_not_negative(text); });
    command.add_option("--max-iter", "N", "The most steps of a solve (default: 10000)",
                       [&](const std::string& text) { options.max_iter = to_integer(text, 1); });
}

Json parameters_of(const SparseGridOptions& options) {
    return {{"level", options.level},
            {"basis", name_of(options.basis)},
            {"alpha", options.alpha},
            {"penalty", name_of(options.penalty)},
            {"refinements", options.refinements},
            {"refine_points", options.refine_points},
            {"coarsen_threshold", options.coarsen_threshold},
            {"early_stopping", options.early_stopping},
            {"validation_fraction", options.validation_fraction},
            {"n_iter_no_change", options.n_iter_no_change},
            {"tol", options.tol},
            {"max_iter", options.max_iter}};
}

template <Target target>
Trainer make_trainer(Command& command) {
    const auto given = std::make_shared<SparseGridOptions>();
    add_options(command, *given);
    if (target == Target::numbers) {
        command.add_option("--center-y", "yes|no", "Fit the target less its mean (default: yes)",
                           [&options = *given](const std::string& text) { options.center_y = to_boolean(text); });
    }
    const auto fit_table = [given](const Context& context, const Training& training) -> Fitted {
        SparseGridOptions options = *given;
        options.seed = training.seed;
        const Table& table = training.table;
        if constexpr (target == Target::classes) {
            return {fit(context, table.x, class_labels(table), SparseGridClassifierOptions{options},
                        training.sample_weight),
                    parameters_of(options)};
        } else {
            Json parameters = parameters_of(options);
            parameters["center_y"] = options.center_y;
            return {fit(context, table.x, table.y, SparseGridRegressorOptions{options}, training.sample_weight),
                    parameters};
        }
    };
    return {.target = target,
            .takes_weights = true,
            .minds_scales = [] { return false; },
            .fit = fit_table,
            .shards = true};
}

/// What the two predictors share.
template <class Base, class Model>
class GridPredictor : public Base {
public:
    template <class... BaseArguments>
    explicit GridPredictor(Model model, const BaseArguments&... arguments)
        : Base(arguments...), model_(std::move(model)) {}

    std::string device(const Context& context, const Table& table) const override {
        return prediction_device(context, model_, table.x);
    }

    void describe(Report& report) const override {
        const SparseGridParts& parts = model_.parts();
        report.add("basis", name_of(parts.grid.basis));
        report.add("grid_points", parts.grid.size());
        if (parts.intercept) report.add("intercept", *parts.intercept);
        report.add("highest_level", std::ranges::max(parts.grid.levels));
        if (!parts.validation_errors.empty()) report.add("validation_errors", parts.validation_errors);
        report.add("iterations", parts.iterations);
        report.add("residual", parts.residual);
        report.add("converged", parts.converged);
        report.add("device", parts.device);
    }

    void warn_of_poor_fit(const Context& /*context*/, const Table& /*training*/) const override {
        const SparseGridParts& parts = model_.parts();
        if (hats_missed_every_row(model_)) {
            warn(
                "the model is constant: hats vanish at the edges of a feature's range, where a binary feature "
                "always lies. Try --basis modified");
        }
        if (parts.converged) return;
        warn(fmt::format("the solve ended at a residual of {:.2g}, above --tol; raise --max-iter or --alpha{}",
                         parts.residual,
                         parts.coefficients.dtype() == DType::float32 ? ", or use --dtype float64" : ""));
    }

protected:
    const Model& model() const { return model_; }

private:
    Model model_;
};

class GridRegressor : public GridPredictor<Regressor, SparseGridRegressorModel> {
public:
    using GridPredictor::GridPredictor;

private:
    std::vector<double> model_answers(const Context& context, const Table& table) const override {
        return first_column(predict(context, model(), table.x));
    }
};

class GridClassifier : public GridPredictor<Classifier, SparseGridClassifierModel> {
public:
    GridClassifier(const SparseGridClassifierModel& fitted, const io::Schema& schema)
        : GridPredictor(fitted, fitted.parts().classes, schema) {}

    void describe(Report& report) const override {
        report.add("classes", class_names());
        GridPredictor::describe(report);
    }

private:
    std::vector<Label> answers(const Context& context, const Table& table) const override {
        return predict(context, model(), table.x);
    }
};

}  // namespace

Kind grid_regressor_kind() {
    return {"grid-regressor", "Regression on a sparse grid, for many rows in few features",
            make_trainer<Target::numbers>, make_predictor<GridRegressor, SparseGridRegressorModel>};
}

Kind grid_classifier_kind() {
    return {"grid-classifier", "Classification on a sparse grid, one class against the rest",
            make_trainer<Target::classes>, make_predictor<GridClassifier, SparseGridClassifierModel>};
}

}  // namespace mercer::cli
