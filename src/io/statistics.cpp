#include "io/statistics.hpp"

#include <algorithm>

namespace mercer::io {

std::vector<Statistics> column_statistics(MatrixView cells) {
    std::vector<Statistics> columns(cells.cols());
    for_each_value(cells, [&](Index col, double value) {
        Statistics& column = columns[col];
        column.count += 1;
        column.mean += value;
        column.low = std::min(column.low, value);
        column.high = std::max(column.high, value);
    });
    for (Statistics& column : columns) {
        // Rounding must not move the mean of a constant column off its value.
        if (column.count > 0)
            column.mean = std::clamp(column.mean / static_cast<double>(column.count), column.low, column.high);
    }
    return columns;
}

bool has_gaps(MatrixView cells) {
    return with_type(cells.dtype(), [&]<class T>(T) {
        const auto* values = static_cast<const T*>(cells.data());
        int gaps = 0;  // An integer and no early exit, so that the loop vectorises.
        for (Index i = 0; i < cells.rows() * cells.cols(); ++i) gaps |= std::isnan(values[i]) ? 1 : 0;
        return gaps != 0;
    });
}

}  // namespace mercer::io
