#include "training_data.hpp"

#include <fmt/format.h>

#include <utility>

#include "console.hpp"
#include "estimators/tables.hpp"
#include "file_checks.hpp"
#include "io/csv/csv_columns.hpp"
#include "io/table/readers.hpp"
#include "io/table/sharded_reading.hpp"
#include "io/table/tabulate.hpp"
#include "io/text/text.hpp"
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
    command.add_text("--test", "DATA", "Score the model on this file", arguments.test);
    command.add_text("--test-labels", "FILE", "The labels of an IDX or .npy test file", arguments.test_labels);
    command.add_number("--holdout", "Score the model on this fraction of the rows, and train on the rest",
                       Numbers::fraction, [&](double fraction) { arguments.holdout = fraction; });
    command.add_integer("--seed,--random-state", "Decides every random choice, such as --holdout's (default: 0)", 0,
                        INT64_MAX, [&](Index n) { arguments.seed = n; });
}

void add_reading_options(Command& command, DataArguments& arguments, const KindInfo& kind) {
    const std::vector<std::string> scalings = {"none", "standard", "range"};
    arguments.standardize_y = kind.first_try.standardize_y;
    arguments.read.allow_sparse = kind.keeps_rows_sparse;
    add_file_options(command, arguments.read);
    add_column_options(command, arguments.read);
    command.add_choice<Normalize>("--normalize", scalings,
                                  fmt::format("Scale columns to mean 0 and deviation 1, or to 0..1 (default: {})",
                                              scalings[static_cast<std::size_t>(kind.first_try.normalize)]),
                                  arguments.normalize);
    if (kind.first_try.standardize_y) {
        command.add_yes_or_no("--normalize-y", "Train on the target scaled to mean 0 and deviation 1 (default: yes)",
                              [&](bool yes) { arguments.standardize_y = yes; });
    }
    if (kind.takes_sample_weight) {
        command.add_text("--sample-weight", "COLUMN", "The column that weighs each training row",
                         arguments.weight_column);
    }
}

void check_data_options(const DataArguments& arguments) {
    if (arguments.holdout && !arguments.test.empty()) throw UsageError("give --test or --holdout, not both");
    if (!arguments.test_labels.empty() && arguments.test.empty()) throw UsageError("--test-labels needs --test");
    check_shared_inputs(std::vector{arguments.data, arguments.read.labels.string()});
}

Value TrainingData::rows_of(const std::string& file) const {
    ReadOptions options = like;
    options.has_target = false;
    io::Frame frame = io::read_frame(file, options);
    const Table read = io::tabulate(frame, options);
    warn_all(read.warnings);
    return read.x.view();
}

TrainingData read_training_data(const Context& context, const DataArguments& arguments, const KindInfo& kind,
                                Normalize usual) {
    ReadOptions options = arguments.read;
    options.normalize = arguments.normalize.value_or(usual);
    options.context = context;
    options.has_target |= !options.target.empty();
    if (needs_target(kind.task))
        options.target_kind = kind.task == Task::classification ? TargetKind::classes : TargetKind::numbers;
    std::vector<std::string> keep;
    if (!arguments.weight_column.empty()) {
        keep.push_back(arguments.weight_column);
        options.ignore.push_back(arguments.weight_column);
    }
    io::Frame frame = io::read_own_rows(ranks(), arguments.data, options, keep);
    std::optional<io::Frame> held;
    if (arguments.holdout) held = estimators::hold_out(context, frame, *arguments.holdout, arguments.seed.value_or(0));
    const Table table = io::tabulate(frame, options, ranks());
    TrainingData data{table, io::spelling_of(options)};
    data.like.like = table.encoding;
    data.like.drop_further_features = true;
    if (!keep.empty()) data.sample_weight = parse_weights(frame, options, table);

    ReadOptions like = data.like;
    like.labels = arguments.test_labels;
    like.allow_sparse = options.allow_sparse;
    like.drop_further_features = !kind.is_svm;
    if (held && is_first_rank()) data.test = io::tabulate(*held, like);
    if (!arguments.test.empty() && is_first_rank())
        data.test = estimators::read_test_table(arguments.test, like, kind.task);
    warn_all(io::all_warnings(ranks(), table.warnings));
    if (data.test) warn_all(data.test->warnings);
    return data;
}

}  // namespace mercer::cli
