#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands/commands.hpp"
#include "parameter_flags.hpp"
#include "plot/search.hpp"
#include "scoring_options.hpp"
#include "training.hpp"

namespace mercer::cli {
namespace {

class GridTuner final : public Tuner {
public:
    explicit GridTuner(const KindInfo& kind) : kind_(kind) {}

    void add_options(Command& command, Scoring& scoring) override {
        command.begin_group("Search");
        add_scoring_option(
            command, scoring,
            fmt::format("The score that chooses: {} (default: the first)", fmt::join(scoring_names(kind_.task), ", ")));
        command.add_integer("--folds", "How many, with the classes in proportion (default: 5)", 2, 1'000'000,
                            [this](Index n) { folds_ = static_cast<int>(n); });
        command.add_yes_or_no("--shuffle", "Whether folds are random, or runs of rows (default: yes)",
                              [this](bool yes) { shuffles_ = yes; });
    }

    Parameters choose(const Context& context, const Dataset& data, Parameters parameters,
                      SearchOptions options) override {
        options.fold_count = folds_;
        if (!shuffles_) options.seed.reset();
        result_ = search(context, kind_.name, data, parameters, options);
        warn_all(result_.warnings);
        parameters.update(result_.points[result_.best]);
        return parameters;
    }

    void describe(Report& report) const override {
        report.add("folds", folds_);
        report.add("scoring", result_.scoring);
        for (const auto& [name, value] : result_.points[result_.best]) report.add("best_" + name, to_json(value));
        for (const auto& [name, value] : result_.means[result_.best]) report.add("cv_" + name, to_json(value));
        // A parameter that some point lacks, as a linear kernel does gamma, is null there.
        Record columns;
        for (const Parameters& point : result_.points) {
            for (const Field& field : point) columns.set(field.name, {});
        }
        Json rows = Json::array();
        for (std::size_t i = 0; i < result_.points.size(); ++i) {
            Record row = columns;
            row.update(result_.points[i]);
            row.update(result_.means[i]);
            rows.push_back(to_json(row));
        }
        report.add_table("cv_results", rows);
    }

    std::string plot() const override { return plot_search(result_); }

private:
    const KindInfo& kind_;
    int folds_ = 5;
    bool shuffles_ = true;
    SearchResult result_;
};

}  // namespace

void add_tune(Command& program) {
    Command& command = program.add_command("tune", "Choose a model's options by cross-validation, and train it");
    for (const KindInfo& kind : kinds()) {
        if (!scoring_names(kind.task).empty()) add_training(command, kind, std::make_shared<GridTuner>(kind));
    }
}

}  // namespace mercer::cli
