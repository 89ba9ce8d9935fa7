#include <memory>

#include "commands/commands.hpp"
#include "console.hpp"
#include "estimators/model_file.hpp"
#include "file_checks.hpp"
#include "io/table/readers.hpp"
#include "io/table/statistics.hpp"
#include "io/table/tabulate.hpp"
#include "report.hpp"
#include "shared_options.hpp"

namespace mercer::cli {
namespace {

struct InspectArguments {
    std::string file;
    ReadOptions read;
    bool json = false;
};

std::string_view name_of(DType dtype) { return io::dtype_names.at(static_cast<std::size_t>(dtype)); }
std::string_view type_of(const io::InputColumn& column) {
    if (column.dates != io::Dates::none) return "date";
    return column.categories.empty() ? "number" : "text";
}

Report model_report(const Estimator& estimator) {
    const io::Schema& schema = estimator.encoding().impl();
    Report report;
    report.add("kind", estimator.kind().name);
    report.add("target", schema.target.name.empty() ? Json() : Json(schema.target.name));
    report.add("features", io::feature_count(schema));
    report.add("dtype", name_of(schema.dtype));
    report.add("parameters", to_json(estimator.parameters()));
    report.add_all(estimator.summary());

    Json columns = Json::array();
    std::size_t feature = 0;
    for (const io::InputColumn& column : schema.columns) {
        const auto entry = [&](const std::vector<double>& values) {
            return values.empty() || !column.categories.empty() ? Json() : Json(values[feature]);
        };
        Json row = {{"name", column.name}, {"type", type_of(column)}, {"mean", entry(schema.means)}};
        if (!schema.factors.empty()) row.update({{"offset", entry(schema.offsets)}, {"factor", entry(schema.factors)}});
        row["categories"] = column.categories;
        columns.push_back(std::move(row));
        feature += io::feature_count(column);
    }
    report.add_table("columns", columns);
    return report;
}

Json column_row(const io::InputColumn& column, std::string_view role, const io::Statistics& statistics, Index rows) {
    const std::vector<std::string>& categories = column.categories;
    const auto entry = [&](double value) { return categories.empty() && statistics.count > 0 ? Json(value) : Json(); };
    return {{"name", column.name},           {"role", role},
            {"type", type_of(column)},       {"missing", rows - statistics.count},
            {"min", entry(statistics.low)},  {"mean", entry(statistics.mean)},
            {"max", entry(statistics.high)}, {"categories", categories}};
}

Report data_report(io::Frame frame, const ReadOptions& options) {
    const io::Schema& schema = frame.schema;
    const Index rows = frame.cells.rows();
    Json columns = Json::array();
    const io::Statistics target = io::column_statistics(MatrixView(frame.y.data(), rows, 1)).front();
    columns.push_back(column_row({schema.target.name, 0, schema.target.labels}, "target", target, rows));
    const std::vector<io::Statistics> features = io::column_statistics(frame.cells);
    for (std::size_t i = 0; i < features.size(); ++i) {
        columns.push_back(column_row(schema.columns[i], "feature", features[i], rows));
    }

    const Encoding encoding = io::settle_encoding(frame, options);
    warn_all(frame.warnings);
    Report report;
    report.add("format", io::name_of(frame.format));
    if (frame.format == io::Format::csv) report.add("header", schema.named);
    report.add("rows", frame.cells.rows());
    report.add("features", frame.sparse ? frame.sparse->cols() : io::feature_count(encoding.impl()));
    if (frame.sparse) report.add("nonzeros", frame.sparse->view().values.rows());
    report.add("dtype", name_of(frame.cells.dtype()));
    report.add_table("columns", columns);
    return report;
}

void inspect(const InspectArguments& arguments) {
    check_inputs(std::vector{arguments.file, arguments.read.labels.string()});
    io::Input input(arguments.file);
    const Report report = io::is_safetensors(input.peek(16))
                              ? model_report(estimators::parse_model(input.read_rest(), input.source()))
                              : data_report(io::read_frame({input, arguments.read}), arguments.read);
    report.print(arguments.json);
}

}  // namespace

void add_inspect(Command& program) {
    Command& command = program.add_command("inspect", "Show what a model holds, or how a data file is understood");
    const auto arguments = std::make_shared<InspectArguments>();
    arguments->read.allow_sparse = true;
    command.add_argument("FILE", "A model or a data file; - is standard input", arguments->file);
    command.add_flag("--json", "Print the result as one JSON object", arguments->json);
    add_file_options(command, arguments->read);
    add_column_options(command, arguments->read);
    command.set_action([arguments] { inspect(*arguments); });
}

}  // namespace mercer::cli
