#pragma once

#include <cmath>
#include <vector>

#include "core/communicator.hpp"
#include "core/numeric.hpp"
#include "mercer/matrix.hpp"

namespace mercer::io {

/// Of the cells of a column that are not missing.
struct Statistics {
    Index count = 0;
    double mean = 0;
    double low = infinity;
    double high = -infinity;
};

/// Over the rows of all the ranks.
std::vector<Statistics> column_statistics(MatrixView cells, const Communicator& ranks = {});

/// Whether any cell of a contiguous matrix is missing.
bool has_gaps(MatrixView cells);

/// Calls `visit(col, value)` for each cell that is not missing, row by row.
template <class Visit>
void for_each_value(MatrixView cells, Visit visit) {
    for (Index row = 0; row < cells.rows(); ++row) {
        for (Index col = 0; col < cells.cols(); ++col) {
            if (const double value = cells(row, col); !std::isnan(value)) visit(col, value);
        }
    }
}

}  // namespace mercer::io
