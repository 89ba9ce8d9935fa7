#include "io/table/statistics.hpp"

#include <algorithm>

namespace mercer::io {

std::vector<Statistics> column_statistics(MatrixView cells, const Communicator& ranks) {
    std::vector<Statistics> columns(cells.cols());
    for_each_value(cells, [&](Index col, double value) {
        Statistics& column = columns[col];
        column.count += 1;
        column.mean += value;
        column.low = std::min(column.low, value);
        column.high = std::max(column.high, value);
    });
    if (!ranks.is_alone()) {
        const std::vector<Statistics> parts = ranks.gather(columns);
        columns.assign(columns.size(), {});
        for (std::size_t i = 0; const Statistics& part : parts) {
            Statistics& all = columns[i++ % columns.size()];
            all = {all.count + part.count, all.mean + part.mean, std::min(all.low, part.low),
                   std::max(all.high, part.high)};
        }
    }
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
