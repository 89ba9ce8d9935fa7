#include "io/table/frame.hpp"

#include <fmt/format.h>

#include <cstring>
#include <memory>
#include <utility>

#include "core/elements.hpp"
#include "core/host_copy.hpp"
#include "core/sparse.hpp"
#include "io/memory_limit.hpp"

namespace mercer::io {
Frame take_rows(const Frame& frame, std::span<const Index> rows) {
    Matrix cells = zeros(frame.cells.dtype(), std::ssize(rows), frame.cells.cols());
    if (!cells.view().empty()) copy_on_host(frame.cells, rows, cells.mutable_view(), 1);
    std::vector<KeptColumn> kept;
    kept.reserve(frame.kept.size());
    for (const KeptColumn& column : frame.kept) kept.push_back({column.name, values_at(column.cells, rows)});
    return {.source = frame.source,
            .format = frame.format,
            .schema = frame.schema,
            .cells = std::move(cells),
            .y = values_at(frame.y, rows),
            .qid = values_at(frame.qid, rows),
            .lines = values_at(frame.lines, rows),
            .kept = std::move(kept),
            .warnings = frame.warnings,
            .sparse = frame.sparse ? std::optional(gather_rows(frame.sparse->view(), rows, frame.sparse->dtype()))
                                   : std::nullopt,
            .style = frame.style,
            .is_batch = frame.is_batch};
}

void keep_columns(Frame& frame, std::span<const Index> columns) {
    // Each cell moves towards the front, so this needs no second matrix.
    const auto wide = std::make_shared<Matrix>(frame.cells);
    frame.cells = {std::shared_ptr<void>(wide, wide->mutable_view().data()), wide->dtype(), wide->rows(),
                   std::ssize(columns)};
    const MutableMatrixView cells = frame.cells.mutable_view();
    for (Index row = 0; row < cells.rows(); ++row) {
        for (Index i = 0; i < cells.cols(); ++i) set_element(cells, row, i, (*wide)(row, columns[i]));
    }
    frame.schema.columns = values_at(frame.schema.columns, columns);
}

Matrix zeros(DType dtype, Index rows, Index cols) {
    require_memory(static_cast<double>(rows) * static_cast<double>(cols * size_of(dtype)),
                   fmt::format("a table of {} rows and {} columns", rows, cols));
    Matrix matrix(dtype, rows, cols);
    if (!matrix.view().empty()) std::memset(matrix.mutable_view().data(), 0, rows * cols * size_of(dtype));
    return matrix;
}

}  // namespace mercer::io
