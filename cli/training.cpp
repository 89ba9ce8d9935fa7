#include "training.hpp"

#include <algorithm>
#include <filesystem>

#include "console.hpp"
#include "estimators/tables.hpp"
#include "file_checks.hpp"
#include "interrupt.hpp"
#include "io/files.hpp"
#include "mercer/model_file.hpp"
#include "parameter_flags.hpp"
#include "plot/models.hpp"
#include "ranks.hpp"
#include "scoring_options.hpp"
#include "shared_options.hpp"
#include "training_data.hpp"

namespace mercer::cli {
namespace {

struct TrainArguments {
    const KindInfo& kind;
    std::shared_ptr<Tuner> tuner;
    ParameterFlags flags{kind};
    DataArguments data = {};
    Scoring scoring = {};
    std::string output = {};
    std::string plot = {};
    std::string checkpoint = {};
    RunOptions run = {};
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

void add_origin(Report& report, const Estimator& estimator, Index rows, Index features) {
    const io::Schema& schema = estimator.encoding().impl();
    const io::TargetColumn& target = schema.target;
    report.add("target", target.name.empty() ? Json() : Json(target.name),
               target.name.empty() || schema.named ? "" : "column " + target.name);
    if (target.offset != 0 || target.scale != 1)
        report.add("target_scaling", {{"mean", target.offset}, {"deviation", target.scale}});
    report.add("kind", estimator.kind().name);
    report.add("rows", rows);
    report.add("features", features);
    if (!ranks().is_alone()) report.add("ranks", ranks().size());
}

void train(const TrainArguments& arguments) {
    // Whatever can fail quickly does so before the long work.
    const KindInfo& kind = arguments.kind;
    if (!kind.shards) ranks().require_alone("this kind of model");
    SearchOptions search{.scoring = arguments.scoring, .seed = arguments.data.seed.value_or(0)};
    Parameters parameters = arguments.flags.parameters(arguments.tuner ? &search.grid : nullptr);
    if (arguments.data.seed && std::ranges::count(kind.parameters, "random_state", &ParameterInfo::name) > 0)
        parameters.set("random_state", arguments.data.seed);
    if (arguments.tuner || arguments.data.holdout || !arguments.data.test.empty())
        check_scoring(kind.task, arguments.scoring);
    check_data_options(arguments.data);
    std::vector<std::string> inputs = arguments.data.inputs();
    for (const auto& [name, file] : arguments.flags.files()) inputs.push_back(file);
    check_inputs(inputs);
    check_outputs(arguments, inputs);
    const Context shared = make_training_context(arguments, inputs);
    const bool resumes = is_first_rank() && !arguments.checkpoint.empty() &&
                         std::filesystem::exists(arguments.checkpoint) &&
                         !std::filesystem::is_empty(arguments.checkpoint);

    const TrainingData data = read_training_data(shared, arguments.data, kind,
                                                 estimators::first_try_normalize(kind, parameters, search.grid));
    warn_all(estimators::check_tables(shared, kind, parameters, arguments.scoring, data.table, data.test));
    for (const auto& [name, file] : arguments.flags.files()) parameters.set(name, data.rows_of(file));
    Dataset dataset = dataset_of(data.table, kind.task);
    dataset.sample_weight = data.sample_weight;
    dataset.standardize_y = arguments.data.standardize_y;

    defer_interrupts();
    const Stopwatch stopwatch;
    if (arguments.tuner) parameters = arguments.tuner->choose(shared, dataset, parameters, search);
    const Estimator estimator = fit(shared, kind.name, dataset, parameters);
    const double seconds = stopwatch.seconds();
    warn_all(estimator.warnings());
    const Index rows = ranks().total(data.table.rows());
    const Table plotted =
        arguments.plot.empty() || arguments.tuner ? data.table : estimators::with_all_rows(shared, data.table);
    if (!is_first_rank()) return;

    const Context context = shared.alone();
    Report report;
    add_origin(report, estimator, rows, data.table.features());
    report.add_all(estimator.summary());
    if (arguments.tuner) arguments.tuner->describe(report);
    if (!arguments.checkpoint.empty()) report.add("resumed", resumes);
    report.add_seconds(seconds);
    if (data.test) {
        report.add("test_rows", data.test->rows());
        report.add_scores(score(context, estimator, *data.test, arguments.scoring), data.test->rows());
    }
    // Drawing may predict, and so be stopped, which must come before anything is written.
    const std::string svg = arguments.plot.empty() ? ""
                            : arguments.tuner      ? arguments.tuner->plot()
                                                   : plotter_of(kind)(context, estimator, {plotted, data.test});
    stop_if_interrupted();
    if (arguments.output.empty()) {
        report.add("model", nullptr, "not saved; add -o FILE to keep it");
    } else {
        save(estimator, arguments.output);
        report.add("model", arguments.output);
    }
    if (!arguments.plot.empty()) {
        io::write_file(arguments.plot, svg);
        report.add("plot", arguments.plot);
    }
    report.print(arguments.run.json);
}

}  // namespace

void add_training(Command& parent, const KindInfo& kind, const std::shared_ptr<Tuner>& tuner) {
    Command& command = parent.add_command(kind.name, kind.summary);
    const auto owner = std::make_shared<TrainArguments>(TrainArguments{kind, tuner});
    TrainArguments& arguments = *owner;
    command.add_text("-o,--output", "MODEL", "Save the model to this file", arguments.output);
    add_data_options(command, arguments.data);
    if (kind.task == Task::classification || kind.task == Task::outlier_detection)
        add_positive_option(command, arguments.scoring);
    if (tuner || plotter_of(kind) != nullptr) {
        command.add_text("--plot", "FILE.svg", "Draw the result", arguments.plot);
    }
    if (tuner) tuner->add_options(command, arguments.scoring);
    command.begin_group(tuner ? "Model (give several values between commas, and a list in brackets)" : "Model");
    arguments.flags.add_to(command);
    add_reading_options(command, arguments.data, kind);
    arguments.data.read.has_target = needs_target(kind.task) || (tuner && kind.task == Task::outlier_detection);
    add_run_options(command, arguments.run);
    if (kind.checkpoints && !tuner) {
        command.add_text("--checkpoint", "FILE", "Save the fit's progress here, and go on from it if it is there",
                         arguments.checkpoint);
        command.add_number("--checkpoint-every", "The least time between two saves (default: 60)",
                           Numbers::not_negative,
                           [&](double number) { arguments.run.context.checkpoint_seconds = number; });
    }
    command.set_sharded_action([owner] { train(*owner); });
}

}  // namespace mercer::cli
