#include "shared_options.hpp"

#include "console.hpp"
#include "core/system/cpus.hpp"
#include "interrupt.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"
#include "option_values.hpp"

namespace mercer::cli {

void add_run_options(Command& command, RunOptions& options) {
    constexpr Index most_threads = 4096;
    command.begin_group("Running");
    command.add_option("--device", "DEVICE", "auto (the default), cpu, cuda, cuda:N or a list such as cuda:0,1",
                       [&](const std::string& text) { options.context.device = text; });
    command.add_option("--n-jobs", "N", "CPU threads (default: every core)", [&](const std::string& text) {
        options.context.threads =
            text == "-1" ? usable_cpu_count() : static_cast<int>(to_integer(text, 1, most_threads));
    });
    command.add_option("--max-memory", "SIZE", "Working memory on the device, such as 512M or 4G",
                       [&](const std::string& text) { options.context.max_memory = to_bytes(text); });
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
    command.add_option("--header", "yes|no", "Whether the first row holds names (default: detected)",
                       [&](const std::string& text) { options.header = to_boolean(text); });
    command.add_option("--separator", "CHARACTER",
                       "What stands between cells: a character, tab or space (default: detected)",
                       [&](const std::string& text) {
                           options.separator = io::separator_named(text);
                           if (!options.separator) throw UsageError("give one punctuation mark, tab or space");
                       });
    command.add_option("--decimal", "point|comma", "The decimal mark (default: detected)",
                       [&](const std::string& text) {
                           options.decimal = static_cast<DecimalMark>(to_choice(text, {"point", "comma"}));
                       });
    command.add_option("--date-order", "dmy|mdy|ymd", "How 01/02/24 is read (default: detected)",
                       [&](const std::string& text) {
                           options.date_order = static_cast<DateOrder>(to_choice(text, {"dmy", "mdy", "ymd"}));
                       });
    command.add_option("--encoding", "NAME", "Of the text, such as cp1252 or utf-16 (default: UTF-8)",
                       [&](const std::string& text) { options.encoding = text; });
    command.add_option(
        "--missing-marks", "A,B",
        "What stands for a missing cell; '' leaves only the empty one (default: NA, ?, nan and the like)",
        [&](const std::string& text) { options.missing_marks = split(text, ","); }, /*may_be_empty=*/true);
}

void add_file_options(Command& command, ReadOptions& options) {
    command.begin_group("Reading data");
    command.add_option("--target", "COLUMN",
                       "The target's name, or its number from 1 (default: the last, or the model's)",
                       [&](const std::string& text) { options.target = text; });
    add_spelling_options(command, options);
    command.add_option("--missing", "mean|error|drop", "What a missing cell does (default: mean, or as in training)",
                       [&](const std::string& text) {
                           options.missing = static_cast<Missing>(to_choice(text, {"mean", "error", "drop"}));
                       });
    command.add_option("--labels", "FILE", "The labels of an IDX or .npy file (default: an IDX file's sibling)",
                       [&](const std::string& text) { options.labels = text; });
    command.add_option("--max-rows", "N", "Read only the first N rows of DATA",
                       [&](const std::string& text) { options.max_rows = to_integer(text, 1); });
}

void add_column_options(Command& command, ReadOptions& options) {
    command.begin_group("Reading data");
    command.add_list("--columns", "The features (default: every column without another role)", options.columns);
    command.add_list("--ignore", "Columns to leave out", options.ignore);
    command.add_list("--categorical", "Columns to read as text even if they hold numbers", options.categorical);
    command.add_option(
        "--dtype", "float32|float64", "Precision (default: float64; float32 for IDX; .npy keeps its own)",
        [&](const std::string& text) { options.dtype = static_cast<DType>(to_choice(text, {"float32", "float64"})); });
}

}  // namespace mercer::cli
