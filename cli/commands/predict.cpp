#include <algorithm>
#include <array>
#include <iterator>
#include <memory>
#include <set>
#include <utility>

#include "commands/commands.hpp"
#include "console.hpp"
#include "csv_output.hpp"
#include "estimators/tables.hpp"
#include "file_checks.hpp"
#include "interrupt.hpp"
#include "io/files.hpp"
#include "io/table/readers.hpp"
#include "io/table/sharded_reading.hpp"
#include "io/table/tabulate.hpp"
#include "io/text/text.hpp"
#include "mercer/model_file.hpp"
#include "ranks.hpp"
#include "report.hpp"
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
    std::optional<double> deviation_tol;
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

/// Rank 0's side of the result: the header once, and then the rows of one rank after another.
class Output {
public:
    explicit Output(std::string path) : path_(std::move(path)) {}

    /// Every rank calls it. One that has predicted nothing yet has no header.
    void write(const std::string& header, std::string_view rows) {
        for (const std::string& other : ranks().each_text(has_header_ ? "" : header)) {
            if (!other.empty() && !std::exchange(has_header_, true)) append(other);
        }
        for (const std::string& other : ranks().each_text(rows)) append(other);
    }

    void commit() {
        if (file_) file_->commit();
    }

private:
    void append(std::string_view text) {
        stop_if_interrupted();
        if (path_ != "-" && is_first_rank() && !file_) file_.emplace(path_);
        file_ ? file_->append(text) : print(text);
    }

    std::string path_;
    std::optional<io::PendingFile> file_;
    bool has_header_ = false;
};

std::vector<TextColumn> component_columns(MatrixView components) {
    if (components.cols() == 0) throw FormatError("the model has no component to write: its training rows were alike");
    std::vector<std::string> names;
    for (Index k = 1; k <= components.cols(); ++k) names.push_back("component_" + std::to_string(k));
    return number_columns(names, components);
}

/// The first is "prediction", unless they are an embedding's.
std::vector<TextColumn> columns_of(const Estimator& estimator, const Predictions& found) {
    if (estimator.kind().task == Task::embedding) return component_columns(found.values);
    std::vector<TextColumn> columns;
    const auto add_numbers = [&](std::vector<std::string> names, MatrixView values) {
        if (values.cols() > 0) std::ranges::move(number_columns(names, values), std::back_inserter(columns));
    };
    add_numbers({"prediction"}, found.values);
    // Beside a log-density, the labels flag the outliers.
    TextColumn labels{columns.empty() ? "prediction" : "outlier", {}};
    for (const Label label : found.labels)
        labels.cells.push_back(columns.empty() ? estimator.name_of(label) : label < 0 ? "1" : "0");
    if (!labels.cells.empty()) columns.push_back(std::move(labels));
    if (estimator.kind().task == Task::outlier_detection) add_numbers({"decision"}, found.decisions);
    std::vector<std::string> classes;
    for (const Label label : estimator.classes()) classes.push_back("proba_" + estimator.name_of(label));
    add_numbers(classes, found.probabilities);
    add_numbers({"std"}, found.deviations);
    return columns;
}

/// Turns this rank's rows into CSV, and keeps count.
struct Answers {
    std::string csv_of(const Table& table, std::vector<TextColumn> kept) {
        if (table.rows() == 0) return {};
        if (rows == 0) {
            defer_interrupts();
            device = prediction_device(context, estimator, table);
        }
        const Stopwatch stopwatch;
        const bool is_clustering = estimator.kind().task == Task::clustering;
        const Predictions found = predict(context, estimator, table,
                                          {.values = !is_clustering,
                                           .probabilities = arguments.probabilities,
                                           .deviations = arguments.deviations,
                                           .deviation_tol = arguments.deviation_tol});
        seconds += stopwatch.seconds();
        std::vector<TextColumn> columns = columns_of(estimator, found);
        std::ranges::move(kept, std::back_inserter(columns));
        rows += table.rows();
        features = std::max(features, table.features());

        std::vector<TextColumn> names;
        names.reserve(columns.size());
        for (const TextColumn& column : columns) names.push_back({column.name, {}});
        header = to_csv(names);
        return to_csv(columns, false);
    }

    const PredictArguments& arguments;
    const Context& context;
    const Estimator& estimator;
    std::string header = {};
    std::string device = {};
    Index rows = 0;
    Index features = 0;
    double seconds = 0;
};

/// Every rank reads each batch of the file, and answers for its share.
void predict_shared_file(const ReadOptions& options, Answers& answers, Output& output) {
    io::Input input(answers.arguments.data);
    io::FrameStream frames({input, options, answers.arguments.keep});
    WarningsOnce warnings;
    while (std::optional<io::Frame> frame = frames.read_batch()) {
        if (!ranks().is_alone()) {
            frame = io::take_rows(*frame, numbers_in(ranks().share_of(frame->cells.rows())));
        }
        const Table table = io::tabulate(*frame, options, ranks());
        warnings.give(io::all_warnings(ranks(), table.warnings));
        const std::string csv = answers.csv_of(table, std::move(frame->kept));
        output.write(answers.header, csv);
    }
    if (ranks().all(answers.rows == 0)) io::fail_on_no_complete_row(input.source());
}

/// Each rank answers for its own file, and holds the text until its turn to be written.
void predict_own_file(const ReadOptions& options, Answers& answers, Output& output) {
    io::require_a_rank_per_file(ranks(), answers.arguments.data);
    std::string csv;
    std::vector<std::string> warnings;
    bool has_rows = true;
    try {
        io::Input input(io::file_of_rank(answers.arguments.data, ranks().rank()));
        io::FrameStream frames({input, options, answers.arguments.keep});
        while (std::optional<io::Frame> frame = frames.read_batch()) {
            const Table table = io::tabulate(*frame, options);
            std::ranges::copy(table.warnings, std::back_inserter(warnings));
            csv += answers.csv_of(table, std::move(frame->kept));
        }
    } catch (const io::NoRows& empty) {
        warnings.emplace_back(empty.what());
        has_rows = false;
    }
    if (!ranks().any(has_rows)) throw FormatError(answers.arguments.data + ": none of the files has a row of data");
    if (ranks().all(answers.rows == 0)) io::fail_on_no_complete_row(answers.arguments.data);
    WarningsOnce().give(io::all_warnings(ranks(), warnings));
    for (int turn = 0; turn < ranks().size(); ++turn)
        output.write(answers.header, turn == ranks().rank() ? csv : std::string_view());
}

void write_predictions(const PredictArguments& arguments) {
    const bool to_file = arguments.output != "-";
    if (arguments.run.json && !to_file) throw UsageError("--json needs -o FILE for the predictions");
    const std::array inputs = {arguments.model, io::file_of_rank(arguments.data, ranks().rank()),
                               arguments.read.labels.string()};
    check_inputs(inputs);
    check_shared_inputs(inputs);
    if (to_file) check_output(arguments.output, inputs);
    RunOptions run = arguments.run;
    run.context.transport = transport();  // So that each rank takes its own GPU.
    const Context context = make_context(run).alone();
    const Estimator estimator = load(arguments.model);
    estimators::require_one_target(estimator);
    ReadOptions options = estimator.read_options(arguments.read);
    options.context = context;
    options.has_target = false;
    // Dropping a row would put the predictions out of step with the file, so that has to be asked for again.
    if (!options.missing && estimator.encoding().impl().missing == Missing::drop) options.missing = Missing::error;

    Answers answers{arguments, context, estimator};
    Output output(arguments.output);
    (io::names_a_file_per_rank(arguments.data) ? predict_own_file : predict_shared_file)(options, answers, output);
    if (!to_file) return;
    Report report;
    report.add("rows", ranks().total(answers.rows));
    report.add("features", std::ranges::max(ranks().each(answers.features)));
    report.add("device", std::ranges::max(ranks().each_text(answers.device)));
    report.add_seconds(ranks().max_of(answers.seconds));
    stop_if_interrupted();
    output.commit();
    report.print(arguments.run.json);
}

}  // namespace

void add_predict(Command& program) {
    Command& command = program.add_command("predict", "Write a model's predictions for a data file as CSV");
    const auto owner = std::make_shared<PredictArguments>();
    PredictArguments& arguments = *owner;
    command.add_argument("MODEL", "A model file", arguments.model);
    command.add_argument("DATA",
                         "With or without the target column; - is standard input, and {rank} in a name is an MPI rank",
                         arguments.data);
    command.add_text("-o,--output", "FILE", "Write to this file (default: standard output)", arguments.output);
    command.add_flag("--proba", "Add the probability of each class", arguments.probabilities);
    command.add_flag("--std", "Add the standard deviation of each prediction", arguments.deviations);
    command.add_number("--std-tol", "As --std, allowing a Gaussian process this relative error, such as 0.01",
                       Numbers::positive, [&arguments](double tol) {
                           arguments.deviations = true;
                           arguments.deviation_tol = tol;
                       });
    command.add_list("--keep", "Columns of DATA to copy beside the predictions", arguments.keep);
    add_file_options(command, arguments.read);
    add_run_options(command, arguments.run);
    command.set_sharded_action([owner] { write_predictions(*owner); });
}

}  // namespace mercer::cli
