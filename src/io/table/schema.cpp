#include "io/table/schema.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/elements.hpp"
#include "core/host_copy.hpp"
#include "core/sparse.hpp"
#include "io/memory_limit.hpp"
#include "io/table/frame.hpp"
#include "io/table/statistics.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer {

Encoding::Encoding(io::Schema schema) : impl_(std::make_shared<const io::Schema>(std::move(schema))) {}

double Encoding::target_offset() const { return impl_->target.offset; }
double Encoding::target_scale() const { return impl_->target.scale; }

namespace io {
namespace {

bool all_distinct(const std::vector<std::string>& values) {
    return std::set<std::string_view>(values.begin(), values.end()).size() == values.size();
}

void expect(bool condition, std::string_view fault) {
    if (!condition) throw InvalidArgument(fmt::format("the column encoding {}", fault));
}

/// Calls `put(feature, value)` in order. If `sparse`, it leaves out the categories that are 0 before scaling.
template <class Put>
void encode_row(const Schema& schema, MatrixView cells, Index row, bool sparse, const Put& put) {
    Index first = 0;
    for (Index col = 0; col < std::ssize(schema.columns); ++col) {
        const InputColumn& column = schema.columns[col];
        const double cell = cells(row, col);
        const bool missing = std::isnan(cell);
        if (missing && schema.means.empty()) {
            throw InvalidArgument(
                fmt::format("row {} has no value in column {}, and the model has no means to fill it with", row + 1,
                            quote(column.name)));
        }
        Range wanted = {0, feature_count(column)};
        if (sparse && !column.categories.empty() && !(missing && schema.means[first] != 0))
            wanted = cell >= 0 ? Range{static_cast<Index>(cell), 1} : Range{};
        for (Index category = wanted.first; category < wanted.end(); ++category) {
            const Index feature = first + category;
            double value =
                column.categories.empty() ? cell : static_cast<double>(cell == static_cast<double>(category));
            if (missing) value = schema.means[feature];
            put(feature, schema.factors.empty() ? value : (value - schema.offsets[feature]) * schema.factors[feature]);
        }
        first += feature_count(column);
    }
    for (Index col = std::ssize(schema.columns); col < cells.cols(); ++col) put(first++, cells(row, col));
}

}  // namespace

Schema plain_schema(Index columns, DType dtype, const std::vector<std::string>& names) {
    expect(names.empty() || std::ssize(names) == columns, "needs one name for each column");
    Schema schema;
    constexpr Index most_listed = 4096;
    for (Index i = 0; i < std::ssize(names); ++i) schema.columns.push_back({names[i], i});
    schema.target.position = columns;
    schema.named = !names.empty();
    schema.width = columns;
    schema.dtype = dtype;
    return columns <= most_listed ? with_listed_columns(std::move(schema)) : schema;
}

Schema with_listed_columns(Schema schema) {
    if (!schema.columns.empty()) return schema;
    require_memory(static_cast<double>(schema.width) * 4 * sizeof(InputColumn),
                   fmt::format("a dense table of {} columns", schema.width));
    const int first = schema.first_index.value_or(1);
    for (Index i = 0; i < schema.width; ++i) schema.columns.push_back({std::to_string(first + i), i});
    return schema;
}

Index feature_count(const InputColumn& column) { return std::max<Index>(1, std::ssize(column.categories)); }

Index feature_count(const Schema& schema) {
    if (schema.columns.empty()) return schema.width;
    Index count = 0;
    for (const InputColumn& column : schema.columns) count += feature_count(column);
    return count;
}

bool has_categories(const Schema& schema) {
    return std::ranges::any_of(schema.columns, [](const InputColumn& column) { return !column.categories.empty(); });
}

std::vector<std::string> feature_names(const Schema& schema) {
    if (schema.columns.empty() && schema.width > 0) return feature_names(with_listed_columns(schema));
    std::vector<std::string> names;
    for (const InputColumn& column : schema.columns) {
        if (column.categories.empty()) names.push_back(column.name);
        for (const std::string& category : column.categories) names.push_back(column.name + "=" + category);
    }
    return names;
}

void validate(const Schema& schema) {
    expect(schema.width > 0, "has no columns");
    std::set<Index> positions;
    std::set<std::string_view> names;
    for (const InputColumn& column : schema.columns) {
        expect(column.position >= 0 && column.position < schema.width && positions.insert(column.position).second,
               "has a misplaced column");
        expect(!schema.named || names.insert(column.name).second, "repeats a column's name");
        expect(all_distinct(column.categories), "repeats a category");
    }
    expect(schema.width <= std::numeric_limits<std::int32_t>::max(), "has too many columns");
    expect(schema.target.position >= 0 && schema.target.position <= schema.width, "has a misplaced target");
    expect(std::isfinite(schema.target.offset) && std::isfinite(schema.target.scale) && schema.target.scale > 0,
           "needs a finite offset and a positive scale for the target");
    expect(all_distinct(schema.target.labels), "repeats a label");
    expect(schema.first_index.value_or(0) == 0 || schema.first_index == 1, "must count indices from 0 or 1");
    expect(schema.offsets.size() == schema.factors.size(), "needs an offset for each factor");
    for (const auto* values : {&schema.means, &schema.offsets, &schema.factors}) {
        expect(values->empty() || std::ssize(*values) == feature_count(schema),
               "needs a mean, offset and factor for each feature, or none");
        expect(std::ranges::all_of(*values, [](double value) { return std::isfinite(value); }),
               "has a mean, offset or factor that is not finite");
    }
}

Matrix encode(const Schema& schema, Matrix cells, bool may_have_gaps) {
    if (schema.columns.empty() && schema.width > 0) return encode(with_listed_columns(schema), std::move(cells));
    const Index columns = std::ssize(schema.columns);
    if (cells.cols() < columns) {
        throw InvalidArgument(fmt::format("the model needs {}, and got {}", count_of(columns, "column"), cells.cols()));
    }
    const Index count = feature_count(schema) + cells.cols() - columns;
    const MatrixView raw = cells;
    if (schema.factors.empty() && !has_categories(schema) && !(may_have_gaps && has_gaps(raw))) return cells;
    Matrix features = count == raw.cols() ? std::move(cells) : zeros(raw.dtype(), raw.rows(), count);
    const MutableMatrixView view = features.mutable_view();
    for (Index row = 0; row < raw.rows(); ++row)
        encode_row(schema, raw, row, false,
                   [&](Index feature, double value) { set_element(view, row, feature, value); });
    return features;
}

bool is_better_sparse(const Schema& schema) {
    Index first = 0;
    for (const InputColumn& column : schema.columns) {
        for (Index i = 0; i < std::ssize(column.categories) && !schema.offsets.empty(); ++i) {
            if (schema.offsets[first + i] != 0) return false;
        }
        first += feature_count(column);
    }
    return !is_better_dense(1, first, std::ssize(schema.columns));
}

SparseMatrix encode_sparse(const Schema& schema, MatrixView cells) {
    std::vector<Index> starts = {0};
    std::vector<std::int32_t> features;
    std::vector<double> values;
    for (Index row = 0; row < cells.rows(); ++row) {
        encode_row(schema, cells, row, true, [&](Index feature, double value) {
            if (value == 0) return;
            features.push_back(static_cast<std::int32_t>(feature));
            values.push_back(value);
        });
        starts.push_back(std::ssize(values));
    }
    Matrix entries(cells.dtype(), std::ssize(values), 1);
    if (!values.empty()) copy_on_host(MatrixView(values.data(), entries.rows(), 1), {}, entries.mutable_view(), 1);
    return {std::move(starts), std::move(features), std::move(entries), feature_count(schema)};
}

}  // namespace io
}  // namespace mercer
