#include "training_data.hpp"

#include <fmt/format.h>

#include <utility>

#include "console.hpp"
#include "datasets.hpp"
#include "file_checks.hpp"
#include "io/csv/csv_columns.hpp"
#include "io/table/learn_schema.hpp"
#include "io/table/readers.hpp"
#include "io/table/sharded_reading.hpp"
#include "io/table/tabulate.hpp"
#include "io/text/text.hpp"
#include "kinds/classes.hpp"
#include "kinds/regressor.hpp"
#include "models/class_labels.hpp"
#include "ops/device/sharded_rows.hpp"
#include "option_values.hpp"
#include "ranks.hpp"
#include "shared_options.hpp"

namespace mercer::cli {
namespace {

std::vector<double> parse_weights(const io::Frame& frame, const ReadOptions& options, const Table& table) {
    const io::KeptColumn& column = frame.kept.front();
    std::vector<double> weights = io::read_numbers(frame, column, table.lines, options);
    for (std::size_t i = 0; i < weights.size(); ++i) {
        if (weights[i] >= 0) continue;
        io::fail_at(table.source, table.lines[i],
                    fmt::format("the weight {} is not a number of at least 0", io::quote(column.cells[i])));
    }
    return weights;
}

void check_target(const Table& table, Target target) {
    if (table.rows() == 0) return;
    if (target == Target::classes) {
        class_labels(table);
    } else if (target != Target::none) {
        require_numeric_target(table);
    }
}

/// Of all the ranks.
std::vector<Label> checked_classes(const Table& table) {
    const std::vector<Label> labels = class_labels(table);
    std::vector<Label> classes = all_classes(ranks(), labels);
    require_two_classes(table, classes);
    if (table.labels.empty()) {
        if (const std::string doubt = check_numeric_labels(ranks(), labels); !doubt.empty()) warn(doubt);
    }
    return classes;
}

}  // namespace

std::vector<std::string> DataArguments::inputs() const {
    return {io::file_of_rank(data, ranks().rank()), test, io::file_of_rank(read.labels.string(), ranks().rank()),
            test_labels};
}

void add_data_options(Command& command, DataArguments& arguments) {
    command.add_argument("DATA",
                         "CSV, ARFF, LIBSVM text, .npy or IDX, compressed or not; - is standard input, and {rank} in a "
                         "name is an MPI rank",
                         arguments.data);
    command.add_option("--test", "DATA", "Score the model on this file",
                       [&](const std::string& text) { arguments.test = text; });
    command.add_option("--test-labels", "FILE", "The labels of an IDX or .npy test file",
                       [&](const std::string& text) { arguments.test_labels = text; });
    command.add_option("--holdout", "SHARE", "Score the model on this share of the rows, and train on the rest",
                       [&](const std::string& text) {
                           arguments.holdout = to_positive(text);
                           if (arguments.holdout >= 1) throw UsageError("give a share below 1, such as 0.1");
                       });
    command.add_option("--seed,--random-state", "N", "Decides every random choice, such as --holdout's (default: 0)",
                       [&](const std::string& text) { arguments.seed = to_integer(text, 0); });
}

void add_reading_options(Command& command, DataArguments& arguments, const Trainer& trainer) {
    const std::vector<std::string> scalings = {"none", "standard", "range"};
    arguments.read.normalize = trainer.normalize;
    arguments.read.allow_sparse = trainer.takes_sparse;
    add_file_options(command, arguments.read);
    add_column_options(command, arguments.read);
    command.add_option("--normalize", "none|standard|range",
                       fmt::format("Scale columns to mean 0 and deviation 1, or to 0..1 (default: {})",
                                   scalings[static_cast<std::size_t>(trainer.normalize)]),
                       [&arguments, scalings](const std::string& text) {
                           arguments.read.normalize = static_cast<Normalize>(to_choice(text, scalings));
                       });
    if (trainer.target == Target::standardized_numbers) {
        command.add_option("--normalize-y", "yes|no",
                           "Train on the target scaled to mean 0 and deviation 1 (default: yes)",
                           [&](const std::string& text) { arguments.normalize_target = to_boolean(text); });
    }
    if (trainer.takes_weights) {
        command.add_option("--sample-weight", "COLUMN", "The column that weighs each training row",
                           [&](const std::string& text) { arguments.weight_column = text; });
    }
}

void check_data_options(const DataArguments& arguments) {
    if (arguments.holdout && !arguments.test.empty()) throw UsageError("give --test or --holdout, not both");
    if (!arguments.test_labels.empty() && arguments.test.empty()) throw UsageError("--test-labels needs --test");
    check_shared_inputs(std::vector{arguments.data, arguments.read.labels.string()});
}

TrainingData read_training_data(const Context& context, const DataArguments& arguments, Target target) {
    ReadOptions options = arguments.read;
    options.context = context;
    options.has_target = target != Target::none || !options.target.empty();
    options.target_kind = target == Target::classes ? TargetKind::classes
                          : target == Target::none  ? TargetKind::detected
                                                    : TargetKind::numbers;
    std::vector<std::string> keep;
    if (!arguments.weight_column.empty()) {
        keep.push_back(arguments.weight_column);
        options.ignore.push_back(arguments.weight_column);
    }
    io::Frame frame = io::read_own_rows(ranks(), arguments.data, options, keep);
    std::optional<io::Frame> held;
    if (arguments.holdout) held = hold_out(frame, *arguments.holdout, arguments.seed);
    const Table table = io::tabulate(frame, options, ranks());
    check_target(table, target);
    const std::vector<Label> classes = target == Target::classes ? checked_classes(table) : std::vector<Label>();

    TrainingData data{{table, {}, static_cast<std::uint64_t>(arguments.seed)}, table, std::nullopt};
    if (!keep.empty()) data.training.sample_weight = parse_weights(frame, options, table);
    if (target == Target::standardized_numbers && arguments.normalize_target) {
        io::standardize_target(data.training.table, ranks());
    }

    ReadOptions like = io::spelling_of(options);
    like.like = table.encoding;
    data.training.like = like;
    like.labels = arguments.test_labels;
    like.allow_sparse = options.allow_sparse;
    if (held && is_first_rank()) data.test = io::tabulate(*held, like);
    if (!arguments.test.empty() && is_first_rank())
        data.test = read_test_table(arguments.test, like, target != Target::none);
    if (data.test) check_target(*data.test, target);
    if (data.test && !classes.empty()) require_known_class(*data.test, class_labels(*data.test), classes);

    warn_all(io::all_warnings(ranks(), table.warnings));
    if (data.test) warn_all(data.test->warnings);
    return data;
}

}  // namespace mercer::cli
