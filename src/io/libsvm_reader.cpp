// LIBSVM and SVMlight text: each line is "label [qid:N] index:value ... [# comment]".

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "io/cell.hpp"
#include "io/column_plan.hpp"
#include "io/files.hpp"
#include "io/memory_limit.hpp"
#include "io/readers.hpp"
#include "io/text.hpp"

namespace mercer::io {
namespace {

constexpr Index highest_index = std::numeric_limits<std::int32_t>::max();

/// What a column costs besides its cells: its name, mean and scaling, in a few copies.
constexpr Index bytes_per_column = 512;

/// The rows as written, in compressed sparse row form.
struct SparseRows {
    std::vector<double> labels;
    std::vector<std::int64_t> qid;
    std::vector<Index> lines;
    std::vector<std::size_t> starts = {0};
    std::vector<std::int32_t> indices;
    std::vector<double> values;

    Index largest_index = 0;
    Index line_of_largest = 0;
    Index line_of_index_zero = 0;  ///< The first, or 0 if there is none.
};

class RowParser {
public:
    RowParser(std::string source, DType dtype) : source_(std::move(source)), dtype_(dtype) {}

    SparseRows parse(std::string_view text, Index max_rows) && {
        for (line_ = 1; !text.empty() && std::ssize(rows_.lines) != max_rows; ++line_) {
            const std::string_view line = take_line(text);
            const std::string_view content = trim(line.substr(0, line.find('#')));
            if (!content.empty()) add_row(content);
        }
        return std::move(rows_);
    }

private:
    void add_row(std::string_view row) {
        rows_.labels.push_back(parse_label(take_word(row)));
        rows_.lines.push_back(line_);
        std::string_view word = take_word(row);
        if (word.starts_with("qid:")) {
            const auto qid = parse_integer(word.substr(4));
            if (!qid) fail(quote(word) + " needs a whole number");
            rows_.qid.push_back(*qid);
            word = take_word(row);
        }
        if (!rows_.qid.empty() && rows_.qid.size() != rows_.lines.size())
            fail("only some rows have a qid; give all one");
        for (Index previous = -1; !word.empty(); word = take_word(row)) previous = add_entry(word, previous);
        rows_.starts.push_back(rows_.values.size());
    }

    double parse_label(std::string_view word) const {
        const auto label = parse_number(word);
        if (label && std::isfinite(*label)) return *label;
        if (word.find(':') != std::string_view::npos) fail("the row has no label; start it with one, such as 0");
        if (word.find(',') != std::string_view::npos) fail(fmt::format("a row takes one label, not {}", quote(word)));
        fail(fmt::format("the label {}", why_not_a_number(word)));
    }

    /// Returns the entry's index.
    Index add_entry(std::string_view word, Index previous) {
        const auto colon = static_cast<std::size_t>(std::ranges::find(word, ':') - word.begin());
        if (colon == word.size()) fail(quote(word) + " is not of the form index:value");
        const Index index = parse_integer(word.substr(0, colon)).value_or(-1);
        if (index < 0 || index > highest_index) {
            fail(fmt::format("index {} is not a whole number from 0 to {}", quote(word.substr(0, colon)),
                             highest_index));
        }
        if (index <= previous) fail(fmt::format("index {} follows {}; a row's indices must ascend", index, previous));
        const auto value = parse_number(word.substr(colon + 1));
        if (!value || !fits(*value, dtype_)) {
            fail(fmt::format("index {}: {}", index, why_not_a_number(word.substr(colon + 1))));
        }

        rows_.indices.push_back(static_cast<std::int32_t>(index));
        rows_.values.push_back(*value);
        if (index == 0 && rows_.line_of_index_zero == 0) rows_.line_of_index_zero = line_;
        if (index > rows_.largest_index) {
            rows_.largest_index = index;
            rows_.line_of_largest = line_;
        }
        return index;
    }

    [[noreturn]] void fail(std::string_view cause) const { fail_at(source_, line_, cause); }

    std::string source_;
    DType dtype_;
    Index line_ = 0;
    SparseRows rows_;
};

/// LIBSVM counts from 1 and scikit-learn from 0. A file shows which only by using index 0.
int first_index(const SparseRows& rows, const Schema* model, const std::string& source) {
    const int own = rows.line_of_index_zero > 0 ? 0 : 1;
    const int first = model != nullptr ? model->first_index.value_or(own) : own;
    if (first > own) {
        fail_at(source, rows.line_of_index_zero, "index 0, but the training file counted from 1; number both alike");
    }
    return first;
}

/// Features beyond the training file's were 0 in training. They still count in a distance, so they are kept, unless
/// the model was given a choice of features.
void add_further_features(ColumnPlan& plan, Index count, const std::string& place) {
    const Index known = plan.schema.width;
    const bool keep = std::ssize(plan.features) == known;
    for (Index column = known; keep && column < count; ++column) plan.features.push_back(column);
    plan.warnings.push_back(fmt::format("{}: this file has {} and the training file had {}; the rest {}", place,
                                        count_of(count, "feature"), known,
                                        keep ? "count as 0 in the training rows" : "are left out"));
}

}  // namespace

Frame parse_libsvm(const ReadRequest& request) {
    const ReadOptions& options = request.options;
    const Schema* model = options.like ? &options.like->impl() : nullptr;
    const std::string source = source_name(request.path);
    const DType dtype = chosen_dtype(options, DType::float64);
    SparseRows rows = RowParser(source, dtype).parse(without_byte_order_mark(request.bytes), options.max_rows);

    const int first = first_index(rows, model, source);
    const Index count = rows.largest_index + 1 - first;
    const Index row_count = std::ssize(rows.lines);
    const std::string widest = fmt::format("{}:{}", source, rows.line_of_largest);
    require_memory(static_cast<double>(count) * static_cast<double>(row_count * size_of(dtype) + bytes_per_column),
                   fmt::format("{}: with index {}, the dense table of {}", widest, rows.largest_index,
                               count_of(row_count, "row")));

    const Index width = model != nullptr ? model->width : count;
    ColumnPlan plan = plan_columns(FileColumns::numbered(source, width, first), options);
    if (count > width) add_further_features(plan, count, widest);
    plan.schema.first_index = first;

    Frame frame;
    frame.cells = zeros(dtype, row_count, std::ssize(plan.features));
    std::vector<Index> destinations(std::max(count, width), -1);
    for (Index i = 0; i < frame.cells.cols(); ++i) destinations[plan.features[i]] = i;
    const MutableMatrixView cells = frame.cells.mutable_view();
    for (Index row = 0; row < row_count; ++row) {
        for (std::size_t entry = rows.starts[row]; entry < rows.starts[row + 1]; ++entry) {
            const Index column = destinations[rows.indices[entry] - first];
            if (column >= 0) set_cell(cells, row, column, rows.values[entry]);
        }
    }
    frame.schema = std::move(plan.schema);
    frame.warnings = std::move(plan.warnings);
    frame.y = std::move(rows.labels);
    frame.qid = std::move(rows.qid);
    frame.lines = std::move(rows.lines);
    return frame;
}

}  // namespace mercer::io
