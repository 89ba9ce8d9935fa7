#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <memory>

#include "commands/commands.hpp"
#include "console.hpp"
#include "interrupt.hpp"
#include "io/files.hpp"
#include "io/readers.hpp"
#include "io/tabulate.hpp"
#include "kinds/kind.hpp"
#include "shared_options.hpp"

namespace mercer::cli {
namespace {

struct PredictArguments {
    std::string model;
    std::string data;
    std::string output = "-";
    std::vector<std::string> keep;
    bool probabilities = false;
    bool deviations = false;
    ReadOptions read;
    RunOptions run;
};

void write_predictions(const PredictArguments& arguments) {
    const bool to_file = arguments.output != "-";
    if (arguments.run.json && !to_file) throw UsageError("--json needs -o FILE for the predictions");
    const std::array inputs = {arguments.model, arguments.data};
    check_inputs(inputs);
    if (to_file) check_output(arguments.output, inputs);
    const Context context = make_context(arguments.run);

    const io::StoredModel stored = io::load_model(arguments.model);
    const std::unique_ptr<Predictor> predictor = predictor_for(stored);
    ReadOptions options = arguments.read;
    options.like = Encoding(stored.schema);
    options.allow_sparse = predictor->takes_sparse();
    options.has_target = false;
    // Dropping a row would put the predictions out of step with the file, so that has to be asked for again.
    if (!options.missing && stored.schema.missing == Missing::drop) options.missing = Missing::error;
    io::Frame frame = io::read_frame(arguments.data, options, arguments.keep);
    const Table table = io::tabulate(frame, options);
    warn_all(table.warnings);

    defer_interrupts();
    const Stopwatch stopwatch;
    std::vector<TextColumn> columns = predictor->predictions(context, table);
    const auto append = [&](std::vector<TextColumn> more) { std::ranges::move(more, std::back_inserter(columns)); };
    if (arguments.probabilities) append(predictor->probability_columns(context, table));
    if (arguments.deviations) append(predictor->deviation_columns(context, table));
    const double seconds = stopwatch.seconds();
    append(std::move(frame.kept));
    const std::string csv = to_csv(columns);
    stop_if_interrupted();
    if (!to_file) return print(csv);

    io::write_file(arguments.output, std::array{std::string_view(csv)});
    Report report;
    report.add("rows", table.rows());
    report.add("features", table.features());
    report.add("device", predictor->device(context, table));
    report.add("seconds", seconds, fmt::format("{:.3f}", seconds));
    report.print(arguments.run.json);
}

}  // namespace

void add_predict(Command& program) {
    Command& command = program.add_command("predict", "Write a model's predictions for a data file as CSV");
    const auto owner = std::make_shared<PredictArguments>();
    PredictArguments& arguments = *owner;
    command.add_argument("MODEL", "A model file", arguments.model);
    command.add_argument("DATA", "With or without the target column; - is standard input", arguments.data);
    command.add_option("-o,--output", "FILE", "Write to this file (default: standard output)",
                       [&](const std::string& text) { arguments.output = text; });
    command.add_flag("--proba", "Add the probability of each class", arguments.probabilities);
    command.add_flag("--std", "Add the standard deviation of each prediction", arguments.deviations);
    command.add_list("--keep", "Columns of DATA to copy beside the predictions", arguments.keep);
    add_file_options(command, arguments.read);
    add_run_options(command, arguments.run);
    command.set_action([owner] { write_predictions(*owner); });
}

}  // namespace mercer::cli
