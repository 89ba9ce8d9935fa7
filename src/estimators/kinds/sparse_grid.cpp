#include <algorithm>
#include <array>

#include "estimators/trainer.hpp"
#include "math/basis_rules.hpp"
#include "models/sparse_grid/grid.hpp"
#include "models/sparse_grid/model.hpp"

namespace mercer::estimators {
namespace {

constexpr std::array<std::string_view, 2> penalty_names = {"identity", "level"};

template <class Typed>
class Grid final : public ModelOf<Grid<Typed>, Typed> {
public:
    using ModelOf<Grid, Typed>::ModelOf;
    static constexpr bool classifies = std::is_same_v<Typed, SparseGridClassifierModel>;

    template <class Visitor>
    static void name_parts(Visitor& part, PartsFor<Visitor, SparseGridParts> model) {
        part("basis", model.grid.basis, basis_names);
        part("levels", model.grid.levels);
        part("indices", model.grid.indices);
        part("low", model.low);
        part("high", model.high);
        part("coefficients", model.coefficients);
        part("intercept", model.intercept);
        part("classes", model.classes);
        part("iterations", model.iterations);
        part("residual", model.residual);
        part("converged", model.converged);
        part("validation_errors", model.validation_errors);
        part("device", model.device);
        if constexpr (Visitor::reads) {
            model.grid.features = std::ssize(model.low);
        } else if (model.intercept) {
            part.format_version = 2;  // A reader of version 1 would leave it out of the answers.
        }
    }

    Signature signature() const override {
        return {classifies ? "grid-classifier" : "grid-regressor", fitted().grid.features,
                fitted().coefficients.dtype(), fitted().classes};
    }

    Predictions predict(const Context& context, const Samples& x, const Outputs& wanted) const override {
        Predictions found;
        if constexpr (classifies) {
            if (wanted.labels) found.labels = mercer::predict(context, this->model(), dense(x));
            if (wanted.decisions) found.decisions = decision_function(context, this->model(), dense(x));
        } else {
            found.values = mercer::predict(context, this->model(), dense(x));
        }
        return found;
    }

    std::string prediction_device(const Context& context, const Samples& x) const override {
        return mercer::prediction_device(context, this->model(), dense(x));
    }

    Record summary(const Encoding& /*encoding*/) const override {
        Record summary = {{"basis", basis()}, {"grid_points", fitted().grid.size()}};
        if (fitted().intercept) summary.set("intercept", fitted().intercept);
        summary.set("highest_level", std::ranges::max(fitted().grid.levels));
        if (!fitted().validation_errors.empty()) summary.set("validation_errors", fitted().validation_errors);
        summary.update({{"iterations", fitted().iterations},
                        {"residual", fitted().residual},
                        {"converged", fitted().converged},
                        {"device", fitted().device}});
        return summary;
    }

    Parameters implied_parameters() const override {
        Parameters implied = {{"basis", basis()}};
        if (!classifies) implied.set("center_y", fitted().intercept.has_value());
        return implied;
    }

private:
    const SparseGridParts& fitted() const { return this->model().parts(); }
    std::string_view basis() const { return basis_names.at(static_cast<std::size_t>(fitted().grid.basis)); }
};

template <class Options>
class GridTrainer final : public Trainer {
    static constexpr bool classifies = std::is_same_v<Options, SparseGridClassifierOptions>;

public:
    explicit GridTrainer(const Options& options = {}) : options_(options) {
        table.integer("level", options_.level, 1, "Of the regular grid that the fit starts from", most_level);
        table.choice("basis", options_.basis, basis_names, "The grid's functions");
        table.number("alpha", options_.alpha, not_negative, "The weight of the penalty");
        table.choice("penalty", options_.penalty, penalty_names, "Whether finer points cost more");
        table.integer("refinements", options_.refinements, 0, "How often to add points and solve again");
        table.integer("refine_points", options_.refine_points, 1, "The points that get children each time");
        table.number("coarsen_threshold", options_.coarsen_threshold, not_negative,
                     "At the end, drop childless points of smaller coefficient");
        table
            .boolean("early_stopping", options_.early_stopping,
                     "Keep the grid that does best on held-out training rows")
            .as_flag();
        table.number("validation_fraction", options_.validation_fraction, open_unit, "The fraction of those rows");
        table.integer("n_iter_no_change", options_.n_iter_no_change, 1, "Stop after this many grids that do no better");
        table.number("tol", options_.tol, not_negative, "The relative residual at which a solve ends");
        table.integer("max_iter", options_.max_iter, 1, "The most steps of a solve");
        if (!classifies) table.boolean("center_y", options_.center_y, "Fit the target less its mean");
        table.seed(options_.seed);
    }

    bool minds_scales() const override { return false; }

    ModelPointer fit(Fit& fit) override {
        if constexpr (classifies) {
            return checked(fit,
                           train(fit.context, dense(fit.data.x), fit.data.labels, options_, fit.data.sample_weight));
        } else {
            return checked(
                fit, train(fit.context, dense(fit.data.x), one_target(fit.data), options_, fit.data.sample_weight));
        }
    }

private:
    template <class Typed>
    ModelPointer checked(Fit& fit, const Typed& model) const {
        const SparseGridParts& parts = model.parts();
        if (hats_missed_every_row(model)) {
            fit.warn(Warning::Cause::poor_fit,
                     "the model is constant: hats vanish at the edges of a feature's range, where a binary feature "
                     "always lies. Try `basis=modified`");
        }
        if (!parts.converged) {
            fit.warn(Warning::Cause::not_converged,
                     "the solve ended at a residual of {:.2g}, above `tol={}`: raise `max_iter` or `alpha`{}",
                     parts.residual, options_.tol,
                     parts.coefficients.dtype() == DType::float32 ? ", or use float64 rows" : "");
        }
        return Grid<Typed>::wrap(model);
    }

    Options options_;
};

}  // namespace

std::vector<Kind> sparse_grid_kinds() {
    return {make_kind<GridTrainer<SparseGridRegressorOptions>, Grid<SparseGridRegressorModel>>(
                {.name = "grid-regressor",
                 .summary = "Regression on a sparse grid, for many rows in few features",
                 .task = Task::regression,
                 .takes_sample_weight = true,
                 .shards = true}),
            make_kind<GridTrainer<SparseGridClassifierOptions>, Grid<SparseGridClassifierModel>>(
                {.name = "grid-classifier",
                 .summary = "Classification on a sparse grid, one class against the rest",
                 .task = Task::classification,
                 .takes_sample_weight = true,
                 .shards = true})};
}

}  // namespace mercer::estimators

namespace mercer {

SparseGridRegressorModel fit(const Context& context, MatrixView x, std::span<const double> targets,
                             const SparseGridRegressorOptions& options, std::span<const double> sample_weight) {
    return fit_typed(context, "grid-regressor", estimators::GridTrainer(options),
                     [&](const Context& bound) { return train(bound, x, targets, options, sample_weight); });
}

SparseGridClassifierModel fit(const Context& context, MatrixView x, std::span<const Label> labels,
                              const SparseGridClassifierOptions& options, std::span<const double> sample_weight) {
    return fit_typed(context, "grid-classifier", estimators::GridTrainer(options),
                     [&](const Context& bound) { return train(bound, x, labels, options, sample_weight); });
}

}  // namespace mercer
