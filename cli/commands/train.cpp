#include <array>
#include <filesystem>
#include <memory>

#include "commands/commands.hpp"
#include "console.hpp"
#include "core/context_impl.hpp"
#include "datasets.hpp"
#include "file_checks.hpp"
#include "interrupt.hpp"
#include "io/files.hpp"
#include "kinds/kind.hpp"
#include "ops/device/sharded_rows.hpp"
#include "option_values.hpp"
#include "ranks.hpp"
#include "shared_options.hpp"
#include "training_data.hpp"

namespace mercer::cli {
namespace {

struct TrainArguments {
    DataArguments data;
    std::string output;
    std::string plot;
    std::string checkpoint;
    RunOptions run;
};

void check_outputs(const TrainArguments& arguments, std::span<const std::string> inputs) {
    if (arguments.output == "-") throw UsageError("--output needs the name of a file, as a model is not text");
    if (arguments.plot == "-") throw UsageError("--plot needs the name of a file, such as plot.svg");
    if (!arguments.output.empty()) check_output(arguments.output, inputs);
    if (arguments.plot.empty()) return;
    if (same_place(arguments.plot, arguments.output)) throw UsageError("--plot and --output name the same file");
    check_output(arguments.plot, inputs, "--plot");
}

Context make_training_context(const TrainArguments& arguments, std::span<const std::string> inputs) {
    RunOptions run = arguments.run;
    run.context.transport = transport();
    if (arguments.checkpoint.empty()) return make_context(run);
    if (arguments.checkpoint == "-") throw UsageError("--checkpoint needs the name of a file");
    if (same_place(arguments.checkpoint, arguments.output) || same_place(arguments.checkpoint, arguments.plot))
        throw UsageError("--checkpoint needs a file of its own");
    check_output(arguments.checkpoint, inputs, "--checkpoint");
    run.context.checkpoint = checkpoint_file(arguments.checkpoint);
    return make_context(run);
}

/// With the dense features and the targets of all the ranks, which a plot draws.
Table with_all_rows(Table table) {
    if (ranks().is_alone() || table.sparse) return table;
    table.x = std::get<Matrix>(all_rows(ranks(), table.x));
    table.y = ranks().gather(table.y);
    table.lines = ranks().gather(table.lines);
    return table;
}

void add_origin(Report& report, const io::StoredModel& stored, Index rows, Index features) {
    const io::TargetColumn& target = stored.schema.target;
    report.add("target", target.name.empty() ? Json() : Json(target.name),
               target.name.empty() || stored.schema.named ? "" : "column " + target.name);
    if (target.offset != 0 || target.scale != 1) {
        report.add("target_scaling", {{"mean", target.offset}, {"deviation", target.scale}});
    }
    report.add("kind", io::kind_of(stored.model));
    report.add("rows", rows);
    report.add("features", features);
    if (!ranks().is_alone()) report.add("ranks", ranks().size());
}

void train(const TrainArguments& arguments, const Trainer& trainer) {
    // Whatever can fail quickly does so before the long work.
    if (!trainer.shards) ranks().require_alone("this kind of model");
    trainer.check_options();
    check_data_options(arguments.data);
    std::vector<std::string> inputs = arguments.data.inputs();
    inputs.push_back(trainer.own_input());
    check_inputs(inputs);
    check_outputs(arguments, inputs);
    const Context shared = make_training_context(arguments, inputs);
    const bool resumes = is_first_rank() && !arguments.checkpoint.empty() &&
                         std::filesystem::exists(arguments.checkpoint) &&
                         !std::filesystem::is_empty(arguments.checkpoint);
    const TrainingData data = read_training_data(shared, arguments.data, trainer.target);
    if (arguments.data.read.normalize == Normalize::none && trainer.minds_scales())
        warn_of_uneven_scales(data.unscaled);

    defer_interrupts();
    const Stopwatch stopwatch;
    const Fitted fitted = trainer.fit(shared, data.training);
    const double seconds = stopwatch.seconds();
    const Index rows = ranks().total(data.unscaled.rows());
    const std::optional<Table> plotted =
        arguments.plot.empty() ? std::nullopt : std::optional(with_all_rows(data.unscaled));
    if (!is_first_rank()) return;

    const Context context = shared.impl().alone();
    const io::StoredModel stored{fitted.model, data.training.table.encoding.impl(), fitted.parameters.dump()};
    const std::unique_ptr<Predictor> predictor = predictor_for(stored);

    Report report;
    add_origin(report, stored, rows, data.unscaled.features());
    predictor->describe(report);
    fitted.describe(report);
    if (!arguments.checkpoint.empty()) report.add("resumed", resumes);
    report.add_seconds(seconds);
    predictor->warn_of_poor_fit(context, data.unscaled);
    if (data.test) {
        report.add("test_rows", data.test->rows());
        predictor->add_scores(report, context, *data.test);
    }

    // Drawing may predict, and so be stopped, which must come before anything is written.
    const std::string svg = plotted ? trainer.plot(context, stored, *plotted) : "";
    stop_if_interrupted();
    if (arguments.output.empty()) {
        report.add("model", nullptr, "not saved; add -o FILE to keep it");
    } else {
        io::save_model(stored, arguments.output);
        report.add("model", arguments.output);
    }
    if (plotted) {
        io::write_file(arguments.plot, std::array{std::string_view(svg)});
        report.add("plot", arguments.plot);
    }
    report.print(arguments.run.json);
}

}  // namespace

void add_training(Command& command, Trainer (*make_trainer)(Command&)) {
    const auto owner = std::make_shared<TrainArguments>();
    TrainArguments& arguments = *owner;
    command.add_option("-o,--output", "MODEL", "Save the model to this file",
                       [&](const std::string& text) { arguments.output = text; });
    add_data_options(command, arguments.data);
    command.begin_group("Model");
    const Trainer trainer = make_trainer(command);
    if (trainer.plot) {
        command.begin_group("Options");
        command.add_option("--plot", "FILE.svg", "Draw the result",
                           [&](const std::string& text) { arguments.plot = text; });
    }
    add_reading_options(command, arguments.data, trainer);
    add_run_options(command, arguments.run);
    if (trainer.checkpoints) {
        command.add_option("--checkpoint", "FILE", "Save the fit's progress here, and go on from it if it is there",
                           [&](const std::string& text) { arguments.checkpoint = text; });
        command.add_option(
            "--checkpoint-every", "SECONDS", "The least time between two saves (default: 60)",
            [&](const std::string& text) { arguments.run.context.checkpoint_seconds = to_not_negative(text); });
    }
    command.set_sharded_action([owner, trainer] { train(*owner, trainer); });
}

void add_train(Command& program) {
    Command& command = program.add_command("train", "Train a model of some kind on a data file");
    for (const Kind& kind : all_kinds()) add_training(command.add_command(kind.name, kind.summary), kind.make_trainer);
}

}  // namespace mercer::cli
