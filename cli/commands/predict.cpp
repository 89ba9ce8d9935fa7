#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <memory>
#include <set>

#include "commands/commands.hpp"
#include "console.hpp"
#include "interrupt.hpp"
#include "io/files.hpp"
#include "io/readers.hpp"
#include "io/tabulate.hpp"
#include "io/text.hpp"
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

/// Gives each warning for the first batch of rows that draws it. Later ones would differ only in lines and counts.
class WarningsOnce {
public:
    void give(const std::vector<std::string>& warnings) {
        for (const std::string& warning : warnings) {
            std::string gist = warning.substr(0, std::min(warning.find(", such as"), warning.rfind(" (")));
            std::erase_if(gist, io::is_digit);
            if (!earlier_.contains(gist)) warn(warning);
            latest_.insert(std::move(gist));
        }
        earlier_.merge(latest_);
    }

private:
    std::set<std::string> earlier_;
    std::set<std::string> latest_;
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
    io::Input input(arguments.data);
    io::FrameStream frames({input, options, arguments.keep});

    std::optional<io::PendingFile> file;
    WarningsOnce warnings;
    std::string device;
    Index rows = 0;
    Index features = 0;
    double seconds = 0;
    while (std::optional<io::Frame> frame = frames.read_batch()) {
        const Table table = io::tabulate(*frame, options);
        warnings.give(table.warnings);
        if (rows == 0) {
            defer_interrupts();
            device = predictor->device(context, table);
        }
        const Stopwatch stopwatch;
        std::vector<TextColumn> columns = predictor->predictions(context, table);
        const auto append = [&](std::vector<TextColumn> more) { std::ranges::move(more, std::back_inserter(columns)); };
        if (arguments.probabilities) append(predictor->probability_columns(context, table));
        if (arguments.deviations) append(predictor->deviation_columns(context, table));
        seconds += stopwatch.seconds();
        append(std::move(frame->kept));
        const std::string csv = to_csv(columns, rows == 0);
        stop_if_interrupted();
        if (to_file && !file) file.emplace(arguments.output);
        file ? file->append(csv) : print(csv);
        rows += table.rows();
        features = std::max(features, table.features());
    }
    if (!file) return;
    stop_if_interrupted();
    file->commit();
    Report report;
    report.add("rows", rows);
    report.add("features", features);
    report.add("device", device);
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
