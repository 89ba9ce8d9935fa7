// CSV and ARFF. A first pass reads the plain numbers and the text, and surveys how each column is written. Only columns
// of dates or formatted numbers take a second.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/elements.hpp"
#include "core/host_copy.hpp"
#include "io/csv/csv_columns.hpp"
#include "io/csv/csv_layout.hpp"
#include "io/csv/csv_scanner.hpp"
#include "io/table/growing_array.hpp"
#include "io/table/readers.hpp"
#include "io/text/cell.hpp"
#include "io/text/text.hpp"

namespace mercer::io {
namespace {

using Kind = CsvColumn::Kind;

/// Whether the first or last word of a name says so, as in Id, PassengerId, ID number or row_index.
bool is_named_as_id(std::string_view name) {
    std::string spaced;
    for (char before = ' '; const char c : name) {
        if (c < 'a' && before >= 'a') spaced += ' ';
        spaced += before = is_letter(c) ? c : ' ';
    }
    spaced = to_lower(trim(spaced));
    const std::array<std::string, 2> ends = {spaced.substr(0, spaced.find(' ')), spaced.substr(spaced.rfind(' ') + 1)};
    return std::ranges::find_first_of(ends, std::array{"id", "idx", "index", "rowid", "unnamed"}) != ends.end();
}

/// Whether the numbers of ten or more rows rise by 1 from each to the next.
bool counts_rows(MatrixView column) {
    Index row = 1;
    while (row < column.rows() && column(row, 0) == column(row - 1, 0) + 1) ++row;
    return row >= 10 && row == column.rows();
}

class CsvReader final : public Reader {
public:
    CsvReader(const ReadRequest& request, TextStream stream, CsvLayout layout)
        : request_(request),
          options_(request.options),
          stream_(std::move(stream)),
          layout_(std::move(layout)),
          plan_(plan_columns(layout_.columns, options_)),
          dtype_(chosen_dtype(options_, DType::float64)),
          marks_(layout_.dialect.arff ? chosen_marks(options_).value_or(std::vector<std::string>{"?"})
                                      : chosen_marks(options_)) {
        for (const std::string& name : request.keep) kept_.push_back(layout_.columns.find(name));
        for (const Index in_file : plan_.features) columns_.push_back({&marks_, in_file, dtype_});
        constexpr std::array target_kinds = {Kind::target, Kind::classes, Kind::measurements};
        if (plan_.target)
            columns_.push_back({&marks_, *plan_.target, DType::float64,
                                target_kinds.at(static_cast<std::size_t>(options_.target_kind))});
        options_.like ? follow_model(with_listed_columns(options_.like->impl())) : follow_options();
        for (CsvColumn& column : columns_) follow_header(column);
    }

    Frame read(Index most_rows, bool whole) override {
        Frame frame;
        frame.warnings = std::exchange(layout_.warnings, {});
        std::ranges::move(std::exchange(plan_.warnings, {}), std::back_inserter(frame.warnings));
        frame.may_have_gaps = false;
        if (!whole) stream_.extend_to_batch();
        const CsvScanner::End end = read_first(frame, most_rows, whole);
        frame.style = decide_styles(
            columns_, options_, {.mark = request_.mark_beside, .points_may_group = layout_.dialect.separator == ';'});
        if (std::ranges::any_of(columns_, &CsvColumn::is_unfinished)) {
            if (whole) stream_.rewind();
            frame.may_have_gaps = true;
            read_again(frame, whole);
        }
        if (!whole) stream_.advance_to(end.rest, end.line);
        if (end.footer_line > 0) {
            frame.warnings.push_back(
                fmt::format("{}:{}: the note below the table is passed over", source(), end.footer_line));
        }
        if (const Index line = std::exchange(doubtful_line_, 0); line > 0) {
            frame.warnings.push_back(fmt::format(
                "{}:{}: a row of empty cells, or a short one that starts with #, is passed over", source(), line));
        }
        if (frame.survey.rows == 0) return frame;
        describe_columns(frame);
        if (options_.like && std::exchange(plan_.is_target_guessed, false))
            check_guessed_target(frame, options_.like->impl().target);
        report(frame);
        return frame;
    }

private:
    Index features() const { return std::ssize(plan_.features); }
    const std::string& source() const { return layout_.columns.source; }
    std::string name(const CsvColumn& column) const { return quote(layout_.columns.names[column.in_file]); }

    MutableMatrixView values(Frame& frame, Index i) const {
        if (i < features()) return frame.cells.mutable_view().col_range(i, 1);
        return {frame.y.data(), std::ssize(frame.y), 1};
    }

    void follow_model(const Schema& model) {
        for (Index i = 0; i < features(); ++i) columns_[i].follow(model.columns[i]);
        if (!plan_.target) return;
        columns_.back().follow({.name = {}, .categories = model.target.labels, .spelling = model.target.spelling});
        if (model.target.labels.empty()) columns_.back().kind = Kind::measurements;
    }

    void follow_options() {
        for (CsvColumn& column : columns_) {
            column.is_named_as_id =
                column.kind == Kind::feature && is_named_as_id(layout_.columns.names[column.in_file]);
            if (column.kind == Kind::classes) column.declared_mark = DecimalMark::point;
        }
        for (const std::string& chosen : options_.categorical) {
            const auto column = std::ranges::find(columns_, layout_.columns.find(chosen), &CsvColumn::in_file);
            if (column == columns_.end()) continue;
            column->kind = Kind::text;
            column->spelling.exact = true;
        }
    }

    void follow_header(CsvColumn& column) const {
        using enum Attribute::Type;
        if (!layout_.dialect.arff) return;
        const auto& [type, date_format] = layout_.attributes[column.in_file];
        if (!options_.decimal) column.declared_mark = DecimalMark::point;
        if (type == date) column.spelling.date_format = date_format;
        if (column.is_trained) column.spelling.needs_quotes = true;
        // Whole numbers name a class as well as text does, and a regressor needs numbers.
        const bool stays = column.kind == Kind::measurements
                               ? type >= string
                               : column.kind != Kind::feature && (type == date || type == nominal_integers);
        if (column.is_trained || column.kind == Kind::text || stays) return;
        column.kind = type == numeric ? Kind::numbers : type == date ? Kind::dates : Kind::text;
        column.spelling.exact = type >= nominal;
    }

    /// The features, the target, and then the columns that are kept as text.
    std::vector<ScannedColumn> scanned_columns() const {
        std::vector<ScannedColumn> scanned;
        scanned.reserve(columns_.size() + kept_.size());
        for (const CsvColumn& column : columns_) scanned.push_back({column.in_file, column.dtype, column.routine()});
        for (const Index in_file : kept_) scanned.push_back({in_file});
        return scanned;
    }

    CsvScanner::End read_first(Frame& frame, Index most_rows, bool whole) {
        for (const Index column : kept_) frame.kept.push_back({layout_.columns.names[column], {}});
        GrowingRows rows(dtype_, features(), source());
        std::vector<ScannedColumn> scanned = scanned_columns();
        const auto use = [&](std::span<CsvBlock> blocks) {
            std::vector<MatrixView> kept_values;
            for (CsvBlock& block : blocks) {
                note_rows_passed_over(block);
                read_other_cells(frame, block, scanned);
                kept_values.push_back(keep_rows(frame, block));
            }
            append(rows, kept_values);
            std::ranges::copy(scanned_columns(), scanned.begin());
        };
        const CsvScanner::End end = CsvScanner(request_, stream_, layout_, scanned).scan(most_rows, whole, use);
        frame.cells = std::move(rows).finish();
        return end;
    }

    /// Empty rows matter only where they put predictions out of step, so not below the last row.
    void note_rows_passed_over(const CsvBlock& block) {
        doubtful_line_ = std::max(doubtful_line_, block.doubtful_line);
        if (options_.like && block.rows() > 0)
            doubtful_line_ = std::max({doubtful_line_, std::exchange(empty_row_line_, 0), block.empty_row_line});
        if (block.last_empty_row_line > block.empty_row_line) empty_row_line_ = block.last_empty_row_line;
    }

    /// Reads the cells that are no routine numbers, in order, and counts those that are.
    void read_other_cells(Frame& frame, CsvBlock& block, std::span<const ScannedColumn> scanned) {
        std::vector<Index> routine_cells(columns_.size(), block.rows());
        block.for_each_cell([&](Index row, std::size_t i, const Cell& cell) {
            if (i < columns_.size()) {
                --routine_cells[i];
                const double value = block.values[row * scanned.size() + i] = columns_[i].first_reading(cell);
                frame.may_have_gaps = frame.may_have_gaps || std::isnan(value);
            } else if (request_.keeps(frame.survey.rows + row)) {
                frame.kept[i - columns_.size()].cells.emplace_back(cell.text);
            }
        });
        for (std::size_t i = 0; i < columns_.size(); ++i) columns_[i].pass(scanned[i].routine, routine_cells[i]);
    }

    /// Adds the block's rows to the frame, but for their features, which it returns.
    MatrixView keep_rows(Frame& frame, const CsvBlock& block) const {
        const Range kept = request_.kept_of({frame.survey.rows, block.rows()});
        const MatrixView values(block.values.data(), block.rows(), std::ssize(columns_) + std::ssize(kept_));
        frame.survey.rows += block.rows();
        for (Index row = kept.first; row < kept.end(); ++row) {
            frame.lines.push_back(block.lines[row]);
            if (plan_.target) frame.y.push_back(values.at<double>(row, features()));
        }
        return values.row_range(kept.first, kept.count).col_range(0, features());
    }

    void append(GrowingRows& rows, std::span<const MatrixView> parts) const {
        std::vector<Index> firsts;
        for (const MatrixView& part : parts) {
            firsts.push_back(rows.view().rows());
            rows.add(part.rows());
        }
        request_.write_fresh_pages(std::ssize(parts), [&](Index i) {
            copy_on_host(parts[i], {}, rows.view().row_range(firsts[i], parts[i].rows()), 1);
        });
    }

    void read_again(Frame& frame, bool whole) {
        std::vector<Index> unfinished;
        std::vector<ScannedColumn> scanned;
        for (Index i = 0; i < std::ssize(columns_); ++i) {
            if (!columns_[i].is_unfinished) continue;
            unfinished.push_back(i);
            scanned.push_back({columns_[i].in_file});
        }
        Index first = 0;
        const auto read_block = [&](const CsvBlock& block) {
            block.for_each_cell([&](Index row, Index k, const Cell& cell) {
                const double value = columns_[unfinished[k]].second_reading(cell);
                if (request_.keeps(first + row))
                    set_element(values(frame, unfinished[k]), first + row - request_.rows.first, 0, value);
            });
            first += block.rows();
        };
        CsvScanner(request_, stream_, layout_, scanned).scan(frame.survey.rows, whole, [&](std::span<CsvBlock> blocks) {
            std::ranges::for_each(blocks, read_block);
        });
        if (first != frame.survey.rows) throw FormatError(source() + ": the file changed while it was being read");
    }

    void describe_columns(Frame& frame) {
        frame.schema = plan_.schema;
        frame.schema.missing_marks = chosen_marks(options_);
        for (Index i = 0; i < features(); ++i) {
            InputColumn& described = frame.schema.columns[i];
            described.categories = columns_[i].finish(values(frame, i));
            described.dates = columns_[i].dates;
            described.spelling = columns_[i].spelling;
            frame.survey.columns.push_back(use_of(columns_[i]));
        }
        if (!plan_.target) return;
        frame.schema.target.labels = columns_.back().finish(values(frame, features()));
        frame.schema.target.spelling = columns_.back().spelling;
    }

    ColumnUse use_of(const CsvColumn& column) const {
        if (options_.like) return ColumnUse::useful;
        if (column.is_text() ? column.categories.counts().empty() : column.survey.quantities() == 0)
            return ColumnUse::empty;
        if (!options_.columns.empty() || column.spelling.exact) return ColumnUse::useful;
        if (column.in_file == 0 && layout_.has_row_names && column.dates == Dates::none) return ColumnUse::row_names;
        if (!column.categories.are_identifiers()) return ColumnUse::useful;
        if (column.is_text()) return ColumnUse::identifiers;
        return column.survey.has_fractions() ? ColumnUse::useful : ColumnUse::id_numbers;
    }

    /// If the spare column is another, such as an index in front, every feature is out of place.
    void check_guessed_target(Frame& frame, const TargetColumn& model) {
        if (counts_rows(values(frame, 0)) && !columns_[0].is_text())
            columns_[0].warnings.push_back(
                {0, "it counts the rows, and is taken for a feature; if it is none, add a header"});
        if (!plan_.target || (model.labels.empty() && model.classes.empty())) return;
        const std::vector<Index> known = translation(frame.schema.target.labels, model.labels);
        bool has_labels = columns_.back().fault.has_value();
        for (const double y : frame.y) {
            if (std::isnan(y)) continue;
            if (known.empty() ? std::ranges::binary_search(model.classes, y) : known[static_cast<std::size_t>(y)] >= 0)
                return;
            has_labels = true;
        }
        if (!has_labels) return;
        columns_.back().fault = {0,
                                 "it would be the target, but holds no label that the model knows; add a header, "
                                 "or name the spare column with --target"};
    }

    /// Throws one error for all the columns that have a fault. Otherwise it warns, and skips the useless ones.
    void report(Frame& frame) {
        constexpr std::array reasons = {
            "", "it is empty", "it has no name, so it numbers or names the rows",
            "it is text with nearly all values distinct",
            "it is named as an id and nearly all its values are distinct; --columns keeps it"};
        const FileSurvey& survey = request_.agreed != nullptr ? *request_.agreed : frame.survey;
        const auto told = [&](const CsvColumn& column, const Remark& remark) {
            return fmt::format("{}{}: column {}: {}", source(), remark.line > 0 ? fmt::format(":{}", remark.line) : "",
                               name(column), remark.text);
        };
        std::vector<std::string> faults;
        std::vector<Index> useful;
        for (Index i = 0; CsvColumn & column : columns_) {
            const ColumnUse use = i < features() ? survey.columns.at(i) : ColumnUse::useful;
            if (use != ColumnUse::useful) {
                column.warnings.clear();
                frame.warnings.push_back(fmt::format("{}: column {} is skipped: {}", source(), name(column),
                                                     reasons.at(static_cast<std::size_t>(use))));
            } else if (column.is_text() && column.categories.overflowed()) {
                if (!column.fault) column.fault = {0, too_many_values()};
            } else if (i < features()) {
                useful.push_back(i);
                const bool may_leak = !options_.like && options_.columns.empty() && features() > 1 &&
                                      !column.is_text() && column.dates == Dates::none;
                if (may_leak && counts_rows(values(frame, i)))
                    column.warnings.push_back({0,
                                               "it counts the rows, so a model can learn their order; if that means "
                                               "nothing, give it to --ignore"});
            }
            if (column.fault) faults.push_back(told(column, *column.fault));
            for (const Remark& remark : std::exchange(column.warnings, {}))
                frame.warnings.push_back(told(column, remark));
            column.categories = {};
            column.is_unfinished = false;
            ++i;
        }
        if (faults.size() > 1)
            throw FormatError(
                fmt::format("{} columns need a decision:\n  {}", faults.size(), fmt::join(faults, "\n  ")));
        if (!faults.empty()) throw FormatError(faults.front());
        if (std::ssize(useful) < features()) keep_columns(frame, useful);
    }

    ReadRequest request_;
    const ReadOptions& options_;
    TextStream stream_;
    CsvLayout layout_;
    ColumnPlan plan_;
    DType dtype_;
    MissingMarks marks_;
    std::vector<CsvColumn> columns_;  ///< The features, then the target.
    std::vector<Index> kept_;
    Index doubtful_line_ = 0;   ///< The last that was passed over, though it may be meant as a row.
    Index empty_row_line_ = 0;  ///< The last row of empty cells, if no other has followed it yet.
};

}  // namespace

std::unique_ptr<Reader> csv_reader(const ReadRequest& request, TextStream stream) {
    CsvLayout layout = detect_layout(stream, request.options);
    return std::make_unique<CsvReader>(request, std::move(stream), std::move(layout));
}

std::unique_ptr<Reader> arff_reader(const ReadRequest& request, TextStream stream) {
    CsvLayout layout = read_arff_header(stream);
    return std::make_unique<CsvReader>(request, std::move(stream), std::move(layout));
}

}  // namespace mercer::io
