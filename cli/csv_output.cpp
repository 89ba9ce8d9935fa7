#include "csv_output.hpp"

#include <fmt/format.h>

#include <cmath>
#include <string_view>

#include "interrupt.hpp"
#include "io/text/text.hpp"

namespace mercer::cli {
namespace {

/// A signed number is no formula, and neither is a sign alone, which is a common label, or the logarithm of 0.
bool is_formula(std::string_view cell) {
    if (cell.size() < 2 || cell == "-inf" || cell.find_first_of("=+-@\t\r") != 0) return false;
    const auto number = io::parse_number(cell);
    return !number || !std::isfinite(*number);
}

void append_cell(std::string& csv, std::string_view cell) {
    // Some locales split at semicolons or tabs, which could start a cell in the middle of this one.
    const bool quoted = cell.empty() || cell.find_first_of(",;\t\"\r\n") != std::string_view::npos;
    if (quoted) csv += '"';
    if (is_formula(cell)) csv += '\'';
    for (const char c : cell) csv.append(c == '"' ? 2 : 1, c);
    if (quoted) csv += '"';
}

}  // namespace

std::vector<TextColumn> number_columns(std::span<const std::string> names, MatrixView values) {
    std::vector<TextColumn> columns;
    for (Index col = 0; col < values.cols(); ++col) {
        TextColumn& column = columns.emplace_back(TextColumn{names[col], {}});
        column.cells.reserve(values.rows());
        for (Index row = 0; row < values.rows(); ++row) {
            stop_if_interrupted();
            column.cells.push_back(values.dtype() == DType::float32 ? fmt::to_string(values.at<float>(row, col))
                                                                    : fmt::to_string(values.at<double>(row, col)));
        }
    }
    return columns;
}

std::string to_csv(std::span<const TextColumn> columns, bool with_header) {
    std::string csv;
    const auto append_row = [&](auto cell_of) {
        for (const TextColumn& column : columns) {
            append_cell(csv, cell_of(column));
            csv += &column == &columns.back() ? '\n' : ',';
        }
    };
    if (with_header) append_row([](const TextColumn& column) -> std::string_view { return column.name; });
    for (std::size_t row = 0; row < columns.front().cells.size(); ++row) {
        stop_if_interrupted();
        append_row([row](const TextColumn& column) -> std::string_view { return column.cells[row]; });
    }
    return csv;
}

}  // namespace mercer::cli
