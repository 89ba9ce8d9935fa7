#include "kinds/regressor.hpp"

#include <fmt/format.h>

#include "io/text/text.hpp"
#include "models/scores.hpp"

namespace mercer::cli {

std::vector<double> Regressor::answers(const Context& context, const Table& table) const {
    std::vector<double> values = model_answers(context, table);
    for (double& value : values) value = offset_ + scale_ * value;
    return values;
}

std::vector<double> Regressor::deviations(const Context& context, const Table& table) const {
    std::vector<double> values = model_deviations(context, table);
    for (double& value : values) value *= scale_;
    return values;
}

std::vector<TextColumn> Regressor::predictions(const Context& context, const Table& table) const {
    return {number_column("prediction", answers(context, table))};
}

std::vector<TextColumn> Regressor::deviation_columns(const Context& context, const Table& table) const {
    const std::vector<double> values = deviations(context, table);
    if (values.empty()) return Predictor::deviation_columns(context, table);
    return {number_column("std", values)};
}

void Regressor::add_scores(Report& report, const Context& context, const Table& table) const {
    require_numeric_target(table);
    add_regression_scores(report, table.y, answers(context, table));
}

std::vector<double> first_column(MatrixView values) {
    std::vector<double> column(values.rows());
    for (Index i = 0; i < values.rows(); ++i) column[i] = values(i, 0);
    return column;
}

void require_numeric_target(const Table& table) {
    if (table.y.empty()) throw FormatError(table.source + ": the file has no target column");
    if (table.labels.empty()) return;
    throw FormatError(fmt::format(
        "{}: the target, column {}, holds text such as {}, and regression needs numbers; choose another with --target",
        table.source, io::quote(table.encoding.impl().target.name), io::quote(table.labels.front())));
}

void add_regression_scores(Report& report, std::span<const double> truth, std::span<const double> answers) {
    report.add("rmse", root_mean_squared_error(truth, answers));
    report.add("r2", r_squared(truth, answers));
}

}  // namespace mercer::cli
