#include <array>
#include <memory>

#include "commands/commands.hpp"
#include "console.hpp"
#include "estimators/tables.hpp"
#include "file_checks.hpp"
#include "interrupt.hpp"
#include "mercer/model_file.hpp"
#include "report.hpp"
#include "scoring_options.hpp"
#include "shared_options.hpp"

namespace mercer::cli {
namespace {

struct ScoreArguments {
    std::string model;
    std::string data;
    bool ranks_columns = false;
    ImportanceOptions importance;
    ReadOptions read;
    RunOptions run;
};

void add_importance(Report& report, const Context& context, const Estimator& estimator, const Table& table,
                    const ImportanceOptions& options) {
    Json rows = Json::array();
    for (const auto& [column, mean, deviation] : permutation_importance(context, estimator, table, options))
        rows.push_back({{"column", column}, {"importance", mean}, {"deviation", deviation}});
    report.add("scoring",
               options.scoring.name.empty() ? scoring_names(estimator.kind().task).front() : options.scoring.name);
    report.add_table("importance", rows);
}

void report_scores(const ScoreArguments& arguments) {
    check_inputs(std::array{arguments.model, arguments.data, arguments.read.labels.string()});
    const Context context = make_context(arguments.run);
    const Estimator estimator = load(arguments.model);
    estimators::require_one_target(estimator);
    check_scoring(estimator.kind().task, arguments.importance.scoring);
    ReadOptions options = estimator.read_options(arguments.read);
    options.context = context;
    const Table table = estimators::read_test_table(arguments.data, options, estimator.kind().task);
    warn_all(table.warnings);

    defer_interrupts();
    Report report;
    report.add("rows", table.rows());
    report.add("features", table.features());
    report.add("device", prediction_device(context, estimator, table));
    const Stopwatch stopwatch;
    report.add_scores(score(context, estimator, table, arguments.importance.scoring), table.rows());
    if (arguments.ranks_columns) add_importance(report, context, estimator, table, arguments.importance);
    report.add_seconds(stopwatch.seconds());
    report.print(arguments.run.json);
}

}  // namespace

void add_score(Command& program) {
    Command& command = program.add_command("score", "Measure how well a model predicts a data file's target");
    const auto arguments = std::make_shared<ScoreArguments>();
    ImportanceOptions& importance = arguments->importance;
    command.add_argument("MODEL", "A model file", arguments->model);
    command.add_argument("DATA", "With the target column; - is standard input", arguments->data);
    add_positive_option(command, importance.scoring);
    command.add_flag("--importance", "List the columns by how much the score suffers when each is shuffled",
                     arguments->ranks_columns);
    add_scoring_option(command, importance.scoring, "That score (default: the first that is printed)");
    command.add_integer("--repeats", "The shuffles of each column (default: 5)", 1, 1000,
                        [&](Index n) { importance.repeats = n; });
    command.add_integer("--seed", "Decides them (default: 0)", 0, INT64_MAX, [&](Index n) { importance.seed = n; });
    add_file_options(command, arguments->read);
    add_run_options(command, arguments->run);
    command.set_action([arguments] { report_scores(*arguments); });
}

}  // namespace mercer::cli
