// LIBSVM text as a table: dense, or sparse if it is wide.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/sparse.hpp"
#include "io/column_plan.hpp"
#include "io/files.hpp"
#include "io/libsvm_rows.hpp"
#include "io/memory_limit.hpp"
#include "io/readers.hpp"
#include "io/text.hpp"

namespace mercer::io {
namespace {

/// What a column costs besides its cells: its name, mean and scaling, in a few copies.
constexpr Index bytes_per_column = 512;

/// LIBSVM counts from 1 and scikit-learn from 0. A file shows which only by using index 0.
int first_index(const LibsvmRows& rows, const Schema* model) {
    const int own = rows.line_of_index_zero > 0 ? 0 : 1;
    const int first = model != nullptr ? model->first_index.value_or(own) : own;
    if (first > own) {
        fail_at(rows.source, rows.line_of_index_zero,
                "index 0, but the training file counted from 1; number both alike");
    }
    return first;
}

std::string place_of_largest(const LibsvmRows& rows) { return fmt::format("{}:{}", rows.source, rows.line_of_largest); }

/// Features beyond the training file's were 0 in training. They still count in a distance, so they are kept, unless
/// the model was given a choice of features.
std::string further_features_warning(const LibsvmRows& rows, Index count, Index known, bool kept) {
    return fmt::format("{}: this file has {} and the training file had {}; the rest {}", place_of_largest(rows),
                       count_of(count, "feature"), known, kept ? "count as 0 in the training rows" : "are left out");
}

/// Whether every column is a feature, as it is written.
bool takes_columns_as_written(const ReadOptions& options) {
    if (!options.like) return options.columns.empty() && options.ignore.empty() && options.normalize == Normalize::none;
    const Schema& model = options.like->impl();
    return feature_count(model) == model.width && model.factors.empty() &&
           std::ranges::is_sorted(model.columns, {}, &InputColumn::position) &&
           std::ranges::all_of(model.columns, [](const InputColumn& column) { return column.categories.empty(); });
}

/// The file has `count` features from index `first`, and the training file had `width`.
struct Extent {
    int first;
    Index count;
    Index width;
};

void fill_sparse(Frame& frame, LibsvmRows& rows, const Extent& extent, DType dtype) {
    const auto [first, count, width] = extent;
    if (count > width) frame.warnings.push_back(further_features_warning(rows, count, width, true));
    frame.schema.width = frame.schema.target.position = width;
    frame.cells = Matrix(dtype, rows.count(), 0);
    frame.sparse = take_entries(rows, first, std::max(count, width), dtype);
}

void fill_dense(Frame& frame, const LibsvmRows& rows, const Extent& extent, DType dtype, const ReadOptions& options) {
    const auto [first, count, width] = extent;
    require_memory(static_cast<double>(std::max(count, width)) *
                       static_cast<double>(rows.count() * size_of(dtype) + bytes_per_column),
                   fmt::format("{}: with index {}, the dense table of {}", place_of_largest(rows), rows.largest_index,
                               count_of(rows.count(), "row")));
    ColumnPlan plan = plan_columns(FileColumns::numbered(rows.source, width, first), options);
    if (count > width) {
        const bool keep = std::ssize(plan.features) == width;
        for (Index column = width; keep && column < count; ++column) plan.features.push_back(column);
        plan.warnings.push_back(further_features_warning(rows, count, width, keep));
    }

    frame.cells = zeros(dtype, rows.count(), std::ssize(plan.features));
    std::vector<Index> destinations(std::max(count, width), -1);
    for (Index i = 0; i < frame.cells.cols(); ++i) destinations[plan.features[i]] = i;
    const MutableMatrixView cells = frame.cells.mutable_view();
    for (Index row = 0; row < rows.count(); ++row) {
        for (Index entry = rows.starts[row]; entry < rows.starts[row + 1]; ++entry) {
            const Index column = destinations[rows.indices[entry] - first];
            if (column >= 0) set_cell(cells, row, column, rows.values[entry]);
        }
    }
    frame.schema = std::move(plan.schema);
    frame.warnings = std::move(plan.warnings);
}

}  // namespace

Frame parse_libsvm(const ReadRequest& request) {
    const ReadOptions& options = request.options;
    const Schema* model = options.like ? &options.like->impl() : nullptr;
    const DType dtype = chosen_dtype(options, DType::float64);
    LibsvmRows rows = parse_libsvm_rows(request.bytes, source_name(request.path), {dtype, options.max_rows});

    const int first = first_index(rows, model);
    const Index count = rows.largest_index + 1 - first;
    const Extent extent{first, count, model != nullptr ? model->width : count};
    SparseView shape = rows.view();
    shape.cols = std::max(count, extent.width);

    Frame frame;
    if (options.allow_sparse && !is_better_dense(shape) && takes_columns_as_written(options)) {
        fill_sparse(frame, rows, extent, dtype);
    } else {
        fill_dense(frame, rows, extent, dtype, options);
    }
    frame.schema.first_index = first;
    frame.y = std::move(rows.labels);
    frame.qid = std::move(rows.qid);
    frame.lines = std::move(rows.lines);
    return frame;
}

}  // namespace mercer::io
