#include "plot/features.hpp"

#include <algorithm>
#include <cmath>

#include "io/table/schema.hpp"

namespace mercer::cli {
namespace {

bool holds_dates(const io::Schema& schema, Index feature) {
    for (const io::InputColumn& column : schema.columns) {
        feature -= io::feature_count(column);
        if (feature < 0) return column.dates != io::Dates::none;
    }
    return false;
}

}  // namespace

Plot::Values raw_feature(const Encoding& encoding, MatrixView rows, Index feature) {
    const Matrix raw = unscaled(encoding, rows.col_range(0, feature + 1));
    Plot::Values values(rows.rows());
    for (Index i = 0; i < rows.rows(); ++i) values[i] = raw(i, feature);
    return values;
}

Axis axis_of(const Table& table, Index feature) {
    const std::string& name = table.feature_names[feature];
    if (!holds_dates(table.encoding.impl(), feature)) return {name};
    // A time alone is read as a fraction of day 0. The slack is for the rounding of the scaling.
    const bool are_times = std::ranges::all_of(raw_feature(table.encoding, table.x, feature),
                                               [](double days) { return std::abs(days - 0.5) < 0.5 + 1e-6; });
    return {name, are_times ? Scale::Kind::times : Scale::Kind::dates};
}

Plot::Values evenly_spaced(double low, double high, Index count) {
    Plot::Values values(count);
    for (Index i = 0; i < count; ++i)
        values[i] = std::lerp(low, high, static_cast<double>(i) / static_cast<double>(count - 1));
    return values;
}

Matrix grid_of(std::span<const Plot::Values> values) {
    Index rows = 1;
    for (const Plot::Values& places : values) rows *= std::ssize(places);
    Matrix grid(DType::float64, rows, std::ssize(values));
    for (Index row = 0; row < rows; ++row) {
        for (Index k = 0, rest = row; k < grid.cols(); rest /= std::ssize(values[k++]))
            grid.mutable_view().at<double>(row, k) = values[k][rest % std::ssize(values[k])];
    }
    return grid;
}

Plot::Values raw_places(const Encoding& encoding, std::span<const Plot::Values> values, Index feature) {
    std::vector<Plot::Values> line(feature, Plot::Values{0});
    line.push_back(values[feature]);
    return raw_feature(encoding, grid_of(line), feature);
}

}  // namespace mercer::cli
