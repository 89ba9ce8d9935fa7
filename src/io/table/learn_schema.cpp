#include "io/table/learn_schema.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>
#include <utility>

#include "core/sparse.hpp"
#include "io/table/statistics.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

/// Removes the categories that `codes` does not use, and returns what each that is left is in a missing cell: its
/// fraction of the cells, or 0 where that would hide the gap or fill a sparse row.
std::vector<double> keep_used(std::vector<std::string>& categories, MatrixView codes, const Communicator& ranks) {
    std::vector<double> counts(categories.size());
    double total = 0;
    for_each_value(codes, [&](Index /*col*/, double code) {
        counts[static_cast<std::size_t>(code)] += 1;
        total += 1;
    });
    ranks.sum(counts);
    total = ranks.sum_of(total);
    if (total == 0) return counts;  // Without a category the column would turn numeric.

    std::vector<std::string> used;
    std::vector<double> fractions;
    for (std::size_t i = 0; i < counts.size(); ++i) {
        if (counts[i] == 0) continue;
        used.push_back(std::move(categories[i]));
        fractions.push_back(counts[i] / total);
    }
    categories = std::move(used);
    if (fractions.size() == 1 || !is_better_dense(1, std::ssize(fractions), 1)) fractions.assign(fractions.size(), 0);
    return fractions;
}

struct Scale {
    double offset = 0;
    double spread = 1;
};

std::vector<Scale> column_scales(MatrixView cells, const std::vector<Statistics>& columns, Normalize normalize,
                                 const Communicator& ranks) {
    std::vector<double> squares(columns.size());
    if (normalize == Normalize::standard) {
        for_each_value(cells, [&](Index col, double value) {
            squares[col] += (value - columns[col].mean) * (value - columns[col].mean);
        });
    }
    ranks.sum(squares);
    const Index rows = ranks.total(cells.rows());
    std::vector<Scale> scales(columns.size());
    for (std::size_t col = 0; col < columns.size(); ++col) {
        const Statistics& column = columns[col];
        if (column.count == 0) continue;
        // Missing cells take the mean, so they count as rows that do not deviate.
        const double deviation = std::sqrt(squares[col] / static_cast<double>(rows));
        scales[col] =
            normalize == Normalize::range ? Scale{column.low, column.high - column.low} : Scale{column.mean, deviation};
    }
    return scales;
}

}  // namespace

Schema learn_schema(const Frame& frame, const ReadOptions& options, const Communicator& ranks) {
    const Normalize normalize = options.normalize;
    Schema schema = frame.schema;
    const MatrixView cells = frame.cells;
    if (!schema.target.labels.empty()) {
        keep_used(schema.target.labels, MatrixView(frame.y.data(), cells.rows(), 1), ranks);
    } else if (options.target_kind == TargetKind::classes) {
        const std::vector<double> all = ranks.gather(frame.y);
        const std::set<double> classes(all.begin(), all.end());
        schema.target.classes.assign(classes.begin(), classes.end());
    }

    const std::vector<Statistics> statistics = column_statistics(cells, ranks);
    const std::vector<Scale> scales = column_scales(cells, statistics, normalize, ranks);
    for (Index col = 0; col < cells.cols(); ++col) {
        InputColumn& column = schema.columns[col];
        const bool numeric = column.categories.empty();
        if (numeric) {
            schema.means.push_back(statistics[col].mean);
        } else {
            for (const double fraction : keep_used(column.categories, cells.col_range(col, 1), ranks))
                schema.means.push_back(fraction);
        }
        if (normalize == Normalize::none) continue;

        // One-hot features stay 0 and 1: standardising would blow a rare category up.
        const auto [offset, spread] = numeric ? scales[col] : Scale{};
        if (!std::isfinite(spread)) {
            throw FormatError(fmt::format("{}: the values of column {} are too large to normalize; divide them first",
                                          frame.source, quote(column.name)));
        }
        schema.offsets.resize(schema.means.size(), offset);
        schema.factors.resize(schema.means.size(), std::isnormal(spread) ? 1 / spread : 1);
    }
    return schema;
}

void standardize_target(Table& table, const Communicator& ranks) {
    const MatrixView y(table.y.data(), std::ssize(table.y), 1);
    const auto [mean, deviation] = column_scales(y, column_statistics(y, ranks), Normalize::standard, ranks).front();
    if (!std::isfinite(deviation)) {
        throw FormatError(table.source + ": the values of the target are too large to normalize; divide them first");
    }
    Schema schema = table.encoding.impl();
    schema.target.offset = mean;
    schema.target.scale = std::isnormal(deviation) ? deviation : 1;
    for (double& value : table.y) value = (value - mean) / schema.target.scale;
    table.encoding = Encoding(std::move(schema));
}

}  // namespace mercer::io
