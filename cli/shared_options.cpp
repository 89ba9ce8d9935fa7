#include "shared_options.hpp"

#include <sstream>

#include "console.hpp"
#include "interrupt.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer::cli {

namespace {

std::vector<std::string> split_marks(const std::string& text) {
    std::vector<std::string> marks;
    std::istringstream list(text);
    for (std::string mark; std::getline(list, mark, ',');) marks.emplace_back(io::trim(mark));
    return marks;
}

}  // namespace

void add_run_options(Command& command, RunOptions& options) {
    constexpr Index most_threads = 4096;
    command.begin_group("Running");
    command.add_text("--device", "DEVICE", "auto (the default), cpu, cuda, cuda:N or a list such as cuda:0,1",
                     options.context.device);
    command.add_integer("--n-jobs", "CPU threads (default: every core)", -1, most_threads, [&](Index n) {
        if (n == 0) throw UsageError("--n-jobs: give 1 or more, or -1 for every core");
        options.context.threads = n < 0 ? usable_cpu_count() : static_cast<int>(n);
    });
    command.add_size("--max-memory", "Working memory on the device, such as 512M or 4G", options.context.max_memory);
    command.add_flag("--verbose", "Log progress to standard error", options.verbose);
    command.add_flag("--json", "Print the result as one JSON object", options.json);
}

Context make_context(const RunOptions& options) {
    ContextOptions context = options.context;
    context.on_progress = ProgressDisplay(options.verbose);
    context.should_stop = interrupted;
    context.on_warning = warn;
    try {
        return Context(context);
    } catch (const InvalidArgument& error) {
        throw UsageError(error.what());
    }
}

void add_spelling_options(Command& command, ReadOptions& options) {
    command.add_yes_or_no("--header", "Whether the first row holds names (default: detected)",
                          [&](bool yes) { options.header = yes; });
    command.add_option("--separator", "CHARACTER",
                       "What stands between cells: a character, tab or space (default: detected)",
                       [&](const std::string& text) {
                           options.separator = io::separator_named(text);
                           if (!options.separator) throw UsageError("give one punctuation mark, tab or space");
                       });
    command.add_choice<DecimalMark>("--decimal", {"point", "comma"}, "The decimal mark (default: detected)",
                                    options.decimal);
    command.add_choice<DateOrder>("--date-order", {"dmy", "mdy", "ymd"}, "How 01/02/24 is read (default: detected)",
                                  options.date_order);
    command.add_text("--encoding", "NAME", "Of the text, such as cp1252 or utf-16 (default: UTF-8)", options.encoding);
    command.add_option(
        "--missing-marks", "A,B",
        "What stands for a missing cell; '' leaves only the empty one (default: NA, ?, nan and the like)",
        [&](const std::string& text) { options.missing_marks = split_marks(text); }, /*may_be_empty=*/true);
}

void add_file_options(Command& command, ReadOptions& options) {
    command.begin_group("Reading data");
    command.add_text("--target", "COLUMN",
                     "The target's name, or its number from 1 (default: the last, or the model's)", options.target);
    add_spelling_options(command, options);
    command.add_choice<Missing>("--missing", {"mean", "error", "drop"},
                                "What a missing cell does (default: mean, or as in training)", options.missing);
    command.add_option("--labels", "FILE", "The labels of an IDX or .npy file (default: an IDX file's sibling)",
                       [&](const std::string& text) { options.labels = text; });
    command.add_integer("--max-rows", "Read only the first N rows of DATA", 1, INT64_MAX,
                        [&](Index n) { options.max_rows = n; });
}

void add_column_options(Command& command, ReadOptions& options) {
    command.begin_group("Reading data");
    command.add_list("--columns", "The features (default: every column without another role)", options.columns);
    command.add_list("--ignore", "Columns to leave out", options.ignore);
    command.add_list("--categorical", "Columns to read as text even if they hold numbers", options.categorical);
    command.add_choice<DType>("--dtype", {"float32", "float64"},
                              "Precision (default: float64; float32 for IDX; .npy keeps its own)", options.dtype);
}

}  // namespace mercer::cli
