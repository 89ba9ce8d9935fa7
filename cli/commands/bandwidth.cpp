#include <memory>

#include "commands/commands.hpp"
#include "console.hpp"
#include "estimators/tables.hpp"
#include "file_checks.hpp"
#include "interrupt.hpp"
#include "mercer/density.hpp"
#include "report.hpp"
#include "shared_options.hpp"

namespace mercer::cli {
namespace {

struct BandwidthArguments {
    std::string data;
    SheatherJonesOptions options;
    ReadOptions read;
    RunOptions run;
};

void report_bandwidth(const BandwidthArguments& arguments) {
    check_inputs(std::vector{arguments.data, arguments.read.labels.string()});
    const Context context = make_context(arguments.run);
    ReadOptions options = arguments.read;
    options.context = context;
    options.has_target = !options.target.empty();
    const Table table = read_table(arguments.data, options);
    warn_all(table.warnings);
    estimators::refuse_constant_features(context, table.x, table.encoding);

    defer_interrupts();
    const Stopwatch stopwatch;
    const std::vector<double> bandwidths = sheather_jones(context, table.x, arguments.options);
    const double seconds = stopwatch.seconds();

    Report report;
    report.add("rows", table.rows());
    report.add("features", table.features());
    report.add("bandwidth", bandwidths.size() == 1 ? Json(bandwidths.front()) : Json(bandwidths));
    report.add("device", sheather_jones_device(context, table.x, arguments.options));
    report.add_seconds(seconds);
    if (table.features() > 1) {
        Json columns = Json::array();
        for (Index k = 0; k < table.features(); ++k) {
            columns.push_back({{"name", table.feature_names[k]},
                               {"jointly", bandwidths[k]},
                               {"alone", bandwidths[k] / joint_factor(table.rows(), table.features())}});
        }
        report.add_table("columns", columns);
    }
    report.print(arguments.run.json);
}

}  // namespace

void add_bandwidth(Command& program) {
    Command& command = program.add_command("bandwidth", "Find the Sheather-Jones bandwidth of each column");
    const auto arguments = std::make_shared<BandwidthArguments>();
    command.add_argument("DATA", "A data file; - is standard input", arguments->data);
    command.add_flag("--exact", "Sum over all pairs of rows, even above 10000 rows", arguments->options.exact);
    add_file_options(command, arguments->read);
    add_column_options(command, arguments->read);
    add_run_options(command, arguments->run);
    command.set_action([arguments] { report_bandwidth(*arguments); });
}

}  // namespace mercer::cli
