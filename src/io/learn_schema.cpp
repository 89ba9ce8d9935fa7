#include "io/learn_schema.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "io/text.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

/// Of the cells of a column that are not missing.
struct Statistics {
    double count = 0;
    double mean = 0;
    double low = std::numeric_limits<double>::infinity();
    double high = -std::numeric_limits<double>::infinity();
    double squared_deviations = 0;
};

template <class Visit>
void for_each_value(MatrixView cells, Visit visit) {
    for (Index row = 0; row < cells.rows(); ++row) {
        for (Index col = 0; col < cells.cols(); ++col) {
            if (const double value = cells(row, col); !std::isnan(value)) visit(col, value);
        }
    }
}

std::vector<Statistics> column_statistics(MatrixView cells, bool with_deviations) {
    std::vector<Statistics> columns(cells.cols());
    for_each_value(cells, [&](Index col, double value) {
        Statistics& column = columns[col];
        column.count += 1;
        column.mean += value;
        column.low = std::min(column.low, value);
        column.high = std::max(column.high, value);
    });
    // Rounding must not move the mean of a constant column off its value.
    for (Statistics& c : columns) c.mean = c.count > 0 ? std::clamp(c.mean / c.count, c.low, c.high) : 0;
    if (with_deviations) {
        for_each_value(cells, [&](Index col, double value) {
            columns[col].squared_deviations += (value - columns[col].mean) * (value - columns[col].mean);
        });
    }
    return columns;
}

/// Removes the categories that `codes` does not use, and returns the share of each that is left.
std::vector<double> keep_used(std::vector<std::string>& categories, MatrixView codes) {
    std::vector<double> counts(categories.size());
    double total = 0;
    for_each_value(codes, [&](Index /*col*/, double code) {
        counts[static_cast<std::size_t>(code)] += 1;
        total += 1;
    });
    if (total == 0) return counts;  // Without a category the column would turn numeric.

    std::vector<std::string> used;
    std::vector<double> shares;
    for (std::size_t i = 0; i < counts.size(); ++i) {
        if (counts[i] == 0) continue;
        used.push_back(std::move(categories[i]));
        shares.push_back(counts[i] / total);
    }
    categories = std::move(used);
    return shares;
}

/// The offset and the spread. Missing cells take the mean, so they count as rows that do not deviate.
std::pair<double, double> scaling(const Statistics& column, Normalize normalize, Index rows) {
    if (column.count == 0) return {0, 1};
    if (normalize == Normalize::range) return {column.low, column.high - column.low};
    return {column.mean, std::sqrt(column.squared_deviations / static_cast<double>(rows))};
}

}  // namespace

Schema learn_schema(const Frame& frame, Normalize normalize) {
    Schema schema = frame.schema;
    const MatrixView cells = frame.cells;
    if (!schema.target.labels.empty()) keep_used(schema.target.labels, MatrixView(frame.y.data(), cells.rows(), 1));

    const std::vector<Statistics> statistics = column_statistics(cells, normalize == Normalize::standard);
    for (Index col = 0; col < cells.cols(); ++col) {
        InputColumn& column = schema.columns[col];
        const bool numeric = column.categories.empty();
        if (numeric) {
            schema.means.push_back(statistics[col].mean);
        } else {
            for (const double share : keep_used(column.categories, cells.col_range(col, 1)))
                schema.means.push_back(share);
        }
        if (normalize == Normalize::none) continue;

        // One-hot features stay 0 and 1: standardising would blow a rare category up.
        const auto [offset, spread] = numeric ? scaling(statistics[col], normalize, cells.rows()) : std::pair(0.0, 1.0);
        if (!std::isfinite(spread)) {
            throw FormatError(fmt::format("{}: the values of column {} are too large to normalize; divide them first",
                                          frame.source, quote(column.name)));
        }
        schema.offsets.resize(schema.means.size(), offset);
        schema.factors.resize(schema.means.size(), std::isnormal(spread) ? 1 / spread : 1);
    }
    return schema;
}

}  // namespace mercer::io
