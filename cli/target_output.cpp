#include "target_output.hpp"

#include <fmt/format.h>

#include <array>

#include "command_line.hpp"
#include "console.hpp"
#include "file_checks.hpp"
#include "interrupt.hpp"
#include "io/files.hpp"

namespace mercer::cli {

void check_target_output(const std::string& output, const SumFiles& files, bool json, std::string_view contents) {
    const bool to_file = output != "-";
    if (json && !to_file) throw UsageError(fmt::format("--json needs -o FILE for the {}", contents));
    const std::array inputs = {files.sources, files.targets};
    check_inputs(inputs);
    if (to_file) check_output(output, inputs);
}

void write_target_output(const std::string& output, std::vector<TextColumn> columns, const SumInputs& inputs, bool json,
                         const std::function<void(Report&)>& complete) {
    columns.insert(columns.end(), inputs.kept.begin(), inputs.kept.end());
    const std::string csv = to_csv(columns);
    stop_if_interrupted();
    if (output == "-") return print(csv);

    io::write_file(output, csv);
    Report report;
    report.add("rows", inputs.targets.rows());
    report.add("sources", inputs.sources.rows());
    report.add("features", inputs.sources.cols());
    complete(report);
    report.print(json);
}

}  // namespace mercer::cli
