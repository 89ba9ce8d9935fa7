#include <array>
#include <memory>

#include "commands/commands.hpp"
#include "console.hpp"
#include "datasets.hpp"
#include "file_checks.hpp"
#include "interrupt.hpp"
#include "kinds/kind.hpp"
#include "shared_options.hpp"

namespace mercer::cli {
namespace {

struct ScoreArguments {
    std::string model;
    std::string data;
    ReadOptions read;
    RunOptions run;
};

void score(const ScoreArguments& arguments) {
    check_inputs(std::array{arguments.model, arguments.data, arguments.read.labels.string()});
    const Context context = make_context(arguments.run);
    const io::StoredModel stored = io::load_model(arguments.model);
    const std::unique_ptr<Predictor> predictor = predictor_for(stored);
    ReadOptions options = arguments.read;
    options.context = context;
    options.like = Encoding(stored.schema);
    options.allow_sparse = predictor->takes_sparse();
    const Table table = read_test_table(arguments.data, options, predictor->needs_target());
    warn_all(table.warnings);

    defer_interrupts();
    Report report;
    report.add("rows", table.rows());
    report.add("features", table.features());
    report.add("device", predictor->device(context, table));
    const Stopwatch stopwatch;
    predictor->add_scores(report, context, table);
    report.add_seconds(stopwatch.seconds());
    report.print(arguments.run.json);
}

}  // namespace

void add_score(Command& program) {
    Command& command = program.add_command("score", "Measure how well a model predicts a data file's target");
    const auto arguments = std::make_shared<ScoreArguments>();
    command.add_argument("MODEL", "A model file", arguments->model);
    command.add_argument("DATA", "With the target column; - is standard input", arguments->data);
    add_file_options(command, arguments->read);
    add_run_options(command, arguments->run);
    command.set_action([arguments] { score(*arguments); });
}

}  // namespace mercer::cli
