#include "io/table/statistics.hpp"

#include <algorithm>

namespace mercer::io {

std::vector<Statistics> column_statistics(MatrixView cells, const Communicator& ranks) {
    std::vector<Statistics> columns(cells.cols());
    with_type(cells.dtype(), [&]<class T>(T) {
        // A few rows at a time stay in the cache, while each column's sums stay in registers.
        constexpr Index step = 32;
        for (Index first = 0; first < cells.rows(); first += step) {
            for (Index col = 0; col < cells.cols(); ++col) {
                Statistics running = columns[col];
                for (Index row = first; row < std::min(first + step, cells.rows()); ++row) {
                    if (const double value = cells.at<T>(row, col); !std::isnan(value))
                        running = {running.count + 1, running.mean + value, std::min(running.low, value),
                                   std::max(running.high, value)};
                }
                columns[col] = running;
            }
        }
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
