#include "mercer/nearest.hpp"

#include <fmt/format.h>

#include <array>
#include <memory>

#include "commands/commands.hpp"
#include "console.hpp"
#include "interrupt.hpp"
#include "shared_options.hpp"
#include "target_output.hpp"

namespace mercer::cli {
namespace {

struct NearestArguments {
    SumFiles files;
    std::string output = "-";
    Index k = NearestNeighborsOptions().n_neighbors;
    Distance metric = Distance::euclidean;
    bool earlier = false;
    RunOptions run;
};

void check_arguments(const NearestArguments& arguments) {
    if (arguments.earlier && !arguments.files.targets.empty())
        throw UsageError("--earlier is for the rows of one file: leave out TARGETS");
    check_target_output(arguments.output, arguments.files, arguments.run.json, "neighbours");
}

/// row_1, distance_1, row_2, ... Rows count from 1, and the cells of a neighbour that does not exist are empty.
std::vector<TextColumn> neighbour_columns(const Neighbours& found) {
    std::vector<TextColumn> columns;
    for (Index rank = 0; rank < found.distances.cols(); ++rank) {
        TextColumn rows{fmt::format("row_{}", rank + 1), {}};
        const std::array name = {fmt::format("distance_{}", rank + 1)};
        TextColumn distances = number_columns(name, found.distances.view().col_range(rank, 1)).front();
        for (Index j = 0; j < found.distances.rows(); ++j) {
            const Index source = found.index(j, rank);
            rows.cells.push_back(source < 0 ? "" : fmt::to_string(source + 1));
            if (source < 0) distances.cells[j].clear();
        }
        columns.push_back(std::move(rows));
        columns.push_back(std::move(distances));
    }
    return columns;
}

void write_neighbours(const NearestArguments& arguments) {
    check_arguments(arguments);
    const Context context = make_context(arguments.run);
    const SumInputs inputs = read_sum_inputs(context, arguments.files);
    const Among among = !arguments.files.targets.empty() ? Among::all
                        : arguments.earlier              ? Among::earlier
                                                         : Among::others;

    defer_interrupts();
    const Stopwatch stopwatch;
    const Neighbours found = nearest(context, inputs.targets, inputs.sources, arguments.k, {arguments.metric, among});
    const double seconds = stopwatch.seconds();
    write_target_output(arguments.output, neighbour_columns(found), inputs, arguments.run.json, [&](Report& report) {
        report.add("device", nearest_device(context, inputs.targets, inputs.sources, arguments.k));
        report.add_seconds(seconds);
    });
}

}  // namespace

void add_nearest(Command& program) {
    Command& command = program.add_command("nearest", "Write each target's nearest sources as CSV");
    const auto owner = std::make_shared<NearestArguments>();
    NearestArguments& arguments = *owner;
    SumFiles& files = arguments.files;
    command.add_argument("SOURCES", "The rows to search; - is standard input", files.sources);
    command.add_optional_argument("TARGETS", "The rows to search for (default: each source, among the others)",
                                  files.targets);
    command.add_text("-o,--output", "FILE", "Write to this file (default: standard output)", arguments.output);
    command.add_list("--keep", "Columns of the targets to copy beside their neighbours", files.keep);

    command.begin_group("Search");
    command.add_integer("-k,--n-neighbors", fmt::format("How many neighbours (default: {})", arguments.k), 1, INT64_MAX,
                        [&](Index k) { arguments.k = k; });
    command.add_choice<Distance>("--metric", {"euclidean", "cosine"}, "The distance (default: euclidean)",
                                 arguments.metric);
    command.add_flag("--earlier", "Search only the rows above each source", arguments.earlier);

    add_column_options(command, files.read);
    add_spelling_options(command, files.read);
    command.add_choice<Missing>("--missing", {"mean", "error"}, "What a missing cell does (default: the sources' mean)",
                                files.read.missing);
    add_run_options(command, arguments.run);
    command.set_action([owner] { write_neighbours(*owner); });
}

}  // namespace mercer::cli
