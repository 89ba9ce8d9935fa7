#include <fmt/format.h>

#include <array>
#include <memory>
#include <optional>
#include <utility>

#include "commands/commands.hpp"
#include "console.hpp"
#include "datasets.hpp"
#include "interrupt.hpp"
#include "kinds/kinds.hpp"
#include "option_values.hpp"
#include "shared_options.hpp"

namespace mercer::cli {
namespace {

struct TrainArguments {
    std::string data;
    std::string output;
    std::string test;
    std::string test_labels;
    std::optional<double> holdout;
    Index seed = 0;
    ReadOptions read;
    RunOptions run;
};

struct Tables {
    Table training;
    std::optional<Table> test;
};

void check_arguments(const TrainArguments& arguments) {
    if (arguments.holdout && !arguments.test.empty()) throw UsageError("give --test or --holdout, not both");
    if (!arguments.test_labels.empty() && arguments.test.empty()) throw UsageError("--test-labels needs --test");
    if (arguments.output == "-") throw UsageError("--output needs the name of a file, as a model is not text");
    const std::array inputs = {arguments.data, arguments.test, arguments.read.labels.string(), arguments.test_labels};
    check_inputs(inputs);
    if (!arguments.output.empty()) check_output(arguments.output, inputs);
}

Tables read_tables(const TrainArguments& arguments) {
    if (arguments.holdout) {
        auto [training, test] = read_with_holdout(arguments.data, arguments.read, *arguments.holdout, arguments.seed);
        return {std::move(training), std::move(test)};
    }
    Tables tables{read_table(arguments.data, arguments.read), std::nullopt};
    if (!arguments.test.empty()) {
        tables.test = read_test_table(
            arguments.test,
            {.header = arguments.read.header, .labels = arguments.test_labels, .like = tables.training.encoding});
    }
    return tables;
}

void train(const TrainArguments& arguments, const Trainer& trainer) {
    // Whatever can fail quickly does so before the long work.
    trainer.check_options();
    check_arguments(arguments);
    const Context context = make_context(arguments.run);
    const Tables tables = read_tables(arguments);
    const Table& training = tables.training;
    trainer.check_target(training);
    if (tables.test) trainer.check_target(*tables.test);
    warn_all(training.warnings);
    if (tables.test) warn_all(tables.test->warnings);
    if (arguments.read.normalize == Normalize::none) warn_of_uneven_scales(training);

    defer_interrupts();
    const Stopwatch stopwatch;
    const io::StoredModel stored = trainer.fit(context, training);
    const double seconds = stopwatch.seconds();

    Report report;
    const std::string& target = stored.schema.target.name;
    report.add("target", target.empty() ? Json() : Json(target),
               target.empty() || stored.schema.named ? "" : "column " + target);
    report.add("kind", io::kind_of(stored.model));
    report.add("rows", training.x.rows());
    report.add("features", training.x.cols());
    std::visit([&](const auto& model) { describe(report, model, stored.schema); }, stored.model);
    report.add("seconds", seconds, fmt::format("{:.3f}", seconds));
    std::visit([&](const auto& model) { warn_of_poor_fit(context, model, training); }, stored.model);
    if (tables.test) {
        report.add("test_rows", tables.test->x.rows());
        std::visit([&](const auto& model) { add_scores(report, context, model, *tables.test); }, stored.model);
    }

    stop_if_interrupted();
    if (arguments.output.empty()) {
        report.add("model", nullptr, "not saved; add -o FILE to keep it");
    } else {
        io::save_model(stored, arguments.output);
        report.add("model", arguments.output);
    }
    report.print(arguments.run.json);
}

void add_kind(Command& command, Trainer (*make_trainer)(Command&)) {
    const auto owner = std::make_shared<TrainArguments>();
    TrainArguments& arguments = *owner;
    command.add_argument("DATA", "CSV, LIBSVM text or IDX, gzipped or not; - is standard input", arguments.data);
    command.add_option("-o,--output", "MODEL", "Save the model to this file",
                       [&](const std::string& text) { arguments.output = text; });
    command.add_option("--test", "DATA", "Score the model on this file",
                       [&](const std::string& text) { arguments.test = text; });
    command.add_option("--test-labels", "FILE", "The labels of an IDX test file (default: its sibling file)",
                       [&](const std::string& text) { arguments.test_labels = text; });
    command.add_option("--holdout", "SHARE", "Score the model on this share of the rows, and train on the rest",
                       [&](const std::string& text) {
                           arguments.holdout = to_positive(text);
                           if (arguments.holdout >= 1) throw UsageError("give a share below 1, such as 0.1");
                       });
    command.add_option("--seed,--random-state", "N", "Chooses the rows to hold out (default: 0)",
                       [&](const std::string& text) { arguments.seed = to_integer(text, 0); });
    const Trainer trainer = make_trainer(command);
    add_file_options(command, arguments.read);
    add_column_options(command, arguments.read);
    command.add_option("--normalize", "standard|range", "Scale columns to mean 0 and deviation 1, or to 0..1",
                       [&](const std::string& text) {
                           arguments.read.normalize =
                               static_cast<Normalize>(to_choice(text, {"none", "standard", "range"}));
                       });
    add_run_options(command, arguments.run);
    command.set_action([owner, trainer] { train(*owner, trainer); });
}

}  // namespace

void add_train(Command& program) {
    Command& command = program.add_command("train", "Train a model of some kind on a data file");
    add_kind(command.add_command("svc", "C-support vector classifier, one-vs-one"), svc_trainer);
}

}  // namespace mercer::cli
