#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "commands/commands.hpp"
#include "console.hpp"
#include "datasets.hpp"
#include "io/text/text.hpp"
#include "kinds/svm_arguments.hpp"
#include "mercer/svm_validation.hpp"
#include "models/svm/validation_scores.hpp"
#include "option_values.hpp"
#include "plot/plot.hpp"
#include "ranks.hpp"

namespace mercer::cli {
namespace {

std::vector<double> ascending(std::vector<double> values) {
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
    return values;
}

/// Cross-validates a grid of C and gamma, then trains at its best point.
class Search {
public:
    Search(Formulation formulation, Command& command);

    const SvmArguments& model() const { return model_; }
    void check() const;
    Fitted fit(const Context& context, const Training& training);
    std::string plot() const;

private:
    SvmGrid make_grid(const Context& context, const Samples& x);
    Validation validate(const Context& context, const Training& training);
    /// A row of the results for each point, in the grid's order.
    void start_results(const Validation& validation, std::span<const double> plain_scores);
    void describe(Report& report) const;
    std::string plain_score_name() const { return model_.classifies() ? "accuracy" : "r2"; }
    /// Of the score that chooses.
    std::string score_name() const { return (is_weighted_ ? "weighted_" : "") + plain_score_name(); }

    SvmArguments model_;
    std::vector<double> Cs_ = {0.1, 1, 10, 100};
    std::vector<double> gammas_;
    Index folds_ = 5;
    bool shuffle_ = true;

    bool is_weighted_ = false;
    Json results_ = Json::array();
    std::vector<double> means_;
    Index best_ = 0;
};

Search::Search(Formulation formulation, Command& command) : model_(formulation) {
    command.add_option("-C,--C", "NUMBER,...", "The values of C to try (default: 0.1,1,10,100)",
                       [this](const std::string& text) { Cs_ = ascending(to_positives(text)); });
    command.add_option("--gamma", "NUMBER,...", "Those of gamma (default: 1/16 to 16 times that of 'scale', by fours)",
                       [this](const std::string& text) { gammas_ = ascending(to_positives(text)); });
    command.add_option("--folds", "N", "How many, with the classes in proportion (default: 5)",
                       [this](const std::string& text) { folds_ = to_integer(text, 2, 1'000'000); });
    command.add_option("--shuffle", "yes|no", "Whether folds are random, or runs of rows (default: yes)",
                       [this](const std::string& text) { shuffle_ = to_boolean(text); });
    model_.add_to(command, true);
}

void Search::check() const {
    model_.trainer().check_options();
    if (!gammas_.empty() && !model_.kernel.has_gamma())
        throw UsageError("--gamma goes with --kernel rbf, poly or sigmoid");
}

SvmGrid Search::make_grid(const Context& context, const Samples& x) {
    if (gammas_.empty() && model_.kernel.has_gamma()) gammas_ = default_gammas(context, x);
    SvmGrid grid{.Cs = Cs_};
    for (const double gamma : gammas_) {
        model_.kernel.set_gamma(gamma);
        grid.kernels.push_back(model_.kernel.resolve(context, x));
    }
    return grid;
}

Validation Search::validate(const Context& context, const Training& training) {
    const Table& table = training.table;
    const Index rows = ranks().total(table.rows());
    if (folds_ > rows) {
        throw InvalidArgument(
            fmt::format("{}: --folds {} is more than its {}", table.source, folds_, io::count_of(rows, "row")));
    }
    const Samples x = samples_of(table);
    const SvmGrid grid = make_grid(context, x);
    const auto seed = shuffle_ ? std::optional(training.seed) : std::nullopt;
    const auto count = static_cast<int>(folds_);
    const std::vector<std::int64_t> queries = all_queries(table.source, table.qid, table.rows());
    std::vector<Fold> folds = queries.empty() ? std::vector<Fold>() : make_group_folds(queries, count, seed);
    is_weighted_ = ranks().any(!training.sample_weight.empty());
    Validation validation;
    if (model_.classifies()) {
        const std::vector<Label> labels = class_labels(table);
        const std::vector<Label> all_labels = ranks().gather(labels);
        if (folds.empty()) folds = make_stratified_folds(all_labels, count, seed);
        const SvcOptions options = model_.svc_options(context, training, labels);
        is_weighted_ |= !options.class_weight.empty();
        validation = cross_validate(context, x, labels, options, folds, grid, training.sample_weight);
        start_results(validation, mean_accuracy(validation, all_labels, folds));
        for (Index point = 0; const ClassRates& rates : mean_rates(validation, all_labels, folds))
            results_[point++].update({{"sensitivity", rates.sensitivity}, {"specificity", rates.specificity}});
    } else {
        const std::vector<double> targets = ranks().gather(table.y);
        if (folds.empty()) folds = make_folds(rows, count, seed);
        validation = cross_validate(context, x, table.y, model_.svr_options(context, training), folds, grid,
                                    training.sample_weight);
        start_results(validation, mean_r_squared(validation, targets, folds));
        for (Index point = 0; const double rmse : mean_rmse(validation, targets, folds))
            results_[point++]["rmse"] = rmse * table.encoding.target_scale();
    }
    return validation;
}

void Search::start_results(const Validation& validation, std::span<const double> plain_scores) {
    means_ = mean_scores(validation);
    best_ = validation.best;
    for (std::size_t point = 0; point < means_.size(); ++point) {
        Json row = {{"C", Cs_[point % Cs_.size()]}};
        if (!gammas_.empty()) row["gamma"] = gammas_[point / Cs_.size()];
        row[score_name()] = means_[point];
        row[plain_score_name()] = plain_scores[point];
        results_.push_back(std::move(row));
    }
}

Fitted Search::fit(const Context& context, const Training& training) {
    const Validation validation = validate(context, training);
    if (!validation.converged) warn_of_violation(validation.violation);
    if (model_.classifies() && answers_one_class(validation, best_)) {
        warn(
            "even the best point gave one class to every held-out row; try --normalize standard, --class-weight "
            "balanced, "
            "or other values of --C and --gamma");
    }
    model_.C = Cs_[best_ % std::ssize(Cs_)];
    if (!gammas_.empty()) model_.kernel.set_gamma(gammas_[best_ / std::ssize(Cs_)]);
    Fitted fitted = model_.fit(context, training);
    fitted.describe = [this](Report& report) { describe(report); };
    return fitted;
}

void Search::describe(Report& report) const {
    report.add("folds", folds_);
    for (const auto& [name, value] : results_[best_].items()) {
        report.add((name == "C" || name == "gamma" ? "best_" : "cv_") + name, value);
    }
    report.add_table("cv_results", results_);
}

std::string Search::plot() const {
    const std::string title = fmt::format("Mean {} over {} folds", score_name(), folds_);
    Plot plot(title, {"C", true}, gammas_.empty() ? Axis{score_name()} : Axis{"gamma", true});
    if (gammas_.empty()) {
        plot.add_line(Cs_, means_);
    } else {
        plot.add_heat_map(Cs_, gammas_, means_, score_name());
    }
    plot.add_marks({model_.C}, {gammas_.empty() ? means_[best_] : gammas_[best_ / std::ssize(Cs_)]}, "best");
    return plot.to_svg();
}

template <Formulation formulation>
Trainer make_trainer(Command& command) {
    const auto search = std::make_shared<Search>(formulation, command);
    Trainer trainer = search->model().trainer();
    trainer.checkpoints = false;
    trainer.check_options = [search] { search->check(); };
    trainer.fit = [search](const Context& context, const Training& training) { return search->fit(context, training); };
    trainer.plot = [search](const Context&, const io::StoredModel&, const Table&) { return search->plot(); };
    return trainer;
}

}  // namespace

void add_tune(Command& program) {
    Command& command = program.add_command("tune", "Choose an SVM's C and gamma by cross-validation, and train it");
    add_training(command.add_command("svc", "A classifier, by accuracy"), make_trainer<Formulation::svc>);
    add_training(command.add_command("svr", "A regressor, by R²"), make_trainer<Formulation::svr>);
}

}  // namespace mercer::cli
