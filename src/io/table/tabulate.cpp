#include "io/table/tabulate.hpp"

#include <fmt/format.h>

#include <cmath>
#include <string_view>
#include <utility>

#include "core/elements.hpp"
#include "core/sparse.hpp"
#include "io/table/learn_schema.hpp"
#include "io/table/readers.hpp"
#include "io/table/statistics.hpp"
#include "io/text/categories.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer {
namespace io {
namespace {

/// Counts rows that share a fault, for one warning that points at the first.
struct Tally {
    Index count = 0;
    Index first = 0;

    void add(Index row) {
        if (count++ == 0) first = row;
    }
    void warn(Frame& frame, std::string_view what) const {
        if (count == 0) return;
        frame.warnings.push_back(fmt::format("{}:{}: {} ({}{})", frame.source, frame.lines[first], what,
                                             count_of(count, "row"), count > 1 ? ", the first here" : ""));
    }
};

/// The first column in which a row has no value, or -1.
Index first_gap(MatrixView cells, Index row) {
    for (Index col = 0; col < cells.cols(); ++col) {
        if (std::isnan(cells(row, col))) return col;
    }
    return -1;
}

void handle_missing(Frame& frame, Missing missing, bool can_fill, const Communicator& ranks) {
    if (!ranks.any(frame.may_have_gaps && has_gaps(frame.cells))) return;
    Tally incomplete;
    std::vector<Index> complete;
    for (Index row = 0; row < frame.cells.rows(); ++row) {
        const Index gap = first_gap(frame.cells, row);
        if (gap < 0) {
            complete.push_back(row);
        } else if (missing == Missing::drop || (missing == Missing::mean && can_fill)) {
            incomplete.add(row);
        } else {
            fail_at(frame.source, frame.lines[row],
                    fmt::format("column {} has no value; fill it in{}", quote(frame.schema.columns[gap].name),
                                can_fill ? ", or take the training mean with --missing mean"
                                         : ", as the model has no training means"));
        }
    }
    if (missing != Missing::drop) return incomplete.warn(frame, "a missing cell takes the training mean");
    if (!frame.is_batch && ranks.all(complete.empty())) fail_on_no_complete_row(frame.source);
    incomplete.warn(frame, "a row with a missing cell is dropped");
    if (incomplete.count > 0) frame = take_rows(frame, complete);
}

/// Renumbers a text column from the frame's categories to the schema's.
void translate_categories(Frame& frame, Index col, const InputColumn& column) {
    const std::vector<std::string>& found = frame.schema.columns[col].categories;
    const std::vector<Index> indices = translation(found, column.categories);
    Tally unseen;
    std::size_t first_unseen = 0;
    for (Index row = 0; row < frame.cells.rows(); ++row) {
        if (std::isnan(frame.cells(row, col))) continue;
        const auto code = static_cast<std::size_t>(frame.cells(row, col));
        if (indices[code] < 0 && unseen.count == 0) first_unseen = code;
        if (indices[code] < 0) unseen.add(row);
        set_element(frame.cells.mutable_view(), row, col, static_cast<double>(indices[code]));
    }
    if (unseen.count == 0) return;
    unseen.warn(frame, fmt::format("column {}: a category that training never saw, such as {}, encodes as all zeros",
                                   quote(column.name), quote(found[first_unseen])));
}

/// Renumbers the target to `labels`, and returns them followed by any others that it uses.
std::vector<std::string> translate_labels(Frame& frame, std::vector<std::string> labels) {
    if (labels.empty() || frame.y.empty()) return labels;
    if (!has_text_cells(frame.format)) {
        throw FormatError(fmt::format("{}: the model's labels are text, such as {}, and this file's are numbers",
                                      frame.source, quote(labels.front())));
    }
    const std::vector<std::string>& found = frame.schema.target.labels;
    std::vector<Index> indices = translation(found, labels);
    for (double& y : frame.y) {
        if (std::isnan(y)) continue;
        const auto code = static_cast<std::size_t>(y);
        if (indices[code] < 0) {
            indices[code] = std::ssize(labels);
            labels.push_back(found[code]);
        }
        y = static_cast<double>(indices[code]);
    }
    return labels;
}

}  // namespace

void fail_on_no_complete_row(const std::string& source) {
    throw FormatError(source + ": every row has a missing cell; try --missing mean");
}

void drop_rows_without_target(Frame& frame, const Communicator& ranks) {
    Tally unlabelled;
    if (!ranks.any(has_gaps({frame.y.data(), std::ssize(frame.y), 1}))) return;
    std::vector<Index> labelled;
    for (Index row = 0; row < std::ssize(frame.y); ++row) {
        if (std::isnan(frame.y[row])) {
            unlabelled.add(row);
        } else {
            labelled.push_back(row);
        }
    }
    if (ranks.all(labelled.empty()))
        throw FormatError(frame.source + ": the target column is empty; choose another with --target");
    unlabelled.warn(frame, "a row without a target is dropped");
    frame = take_rows(frame, labelled);
}

Encoding settle_encoding(Frame& frame, const ReadOptions& options, const Communicator& ranks) {
    const Schema* model = options.like ? &options.like->impl() : nullptr;
    const Missing missing = options.missing.value_or(model != nullptr ? model->missing : Missing::mean);
    if (model == nullptr) drop_rows_without_target(frame, ranks);
    handle_missing(frame, missing, model == nullptr || !model->means.empty(), ranks);
    frame.schema.missing = missing;
    return options.like ? *options.like : Encoding(learn_schema(frame, options, ranks));
}

Table tabulate(Frame& frame, const ReadOptions& options, const Communicator& ranks) {
    const Encoding encoding = settle_encoding(frame, options, ranks);
    const Schema& schema = encoding.impl();
    for (Index col = 0; col < std::ssize(schema.columns); ++col) {
        if (!schema.columns[col].categories.empty()) translate_categories(frame, col, schema.columns[col]);
    }
    std::vector<std::string> labels = translate_labels(frame, schema.target.labels);
    std::vector<std::string> names = frame.sparse ? std::vector<std::string>() : feature_names(schema);
    if (options.allow_sparse && is_better_sparse(schema)) frame.sparse = encode_sparse(schema, frame.cells);
    Matrix x = frame.sparse ? Matrix(frame.cells.dtype(), frame.cells.rows(), 0)
                            : encode(schema, std::move(frame.cells), frame.may_have_gaps);
    const Index known = feature_count(schema);
    if (options.drop_further_features && (frame.sparse ? frame.sparse->cols() : x.cols()) > known) {
        if (frame.sparse) frame.sparse = first_columns(frame.sparse->view(), known);
        if (!frame.sparse) x = Matrix::copy_of(x.view().col_range(0, known));
    }
    for (Index index = schema.width + frame.schema.first_index.value_or(1); std::ssize(names) < x.cols(); ++index) {
        names.push_back(std::to_string(index));
    }
    return {.x = std::move(x),
            .y = std::move(frame.y),
            .labels = std::move(labels),
            .feature_names = std::move(names),
            .qid = std::move(frame.qid),
            .encoding = encoding,
            .warnings = std::move(frame.warnings),
            .source = frame.source,
            .lines = std::move(frame.lines),
            .sparse = std::move(frame.sparse)};
}

}  // namespace io

Table read_table(const std::filesystem::path& path, const ReadOptions& options) {
    io::Frame frame = io::read_frame(path, options);
    return io::tabulate(frame, options);
}

std::vector<Label> class_labels(const Table& table) {
    if (table.y.empty() && table.rows() > 0) throw FormatError(table.source + ": the file has no target column");
    constexpr double first_inexact = 0x1p53;
    std::vector<Label> labels;
    labels.reserve(table.y.size());
    for (const double y : table.y) {
        if (y != std::trunc(y) || std::abs(y) >= first_inexact) {
            const std::string& name = table.encoding.impl().target.name;
            io::fail_at(table.source, table.lines.at(labels.size()),
                        fmt::format("{} is not a class: a classifier needs text, or whole numbers below 2^53{}", y,
                                    name.empty() ? ""
                                                 : fmt::format("; if column {} is not the target, choose it with "
                                                               "--target",
                                                               io::quote(name))));
        }
        labels.push_back(static_cast<Label>(y));
    }
    return labels;
}

}  // namespace mercer
