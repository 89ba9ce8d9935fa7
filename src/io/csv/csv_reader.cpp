// CSV and ARFF. A first pass reads the plain numbers and the text, and surveys how each column is written. Only columns
// of dates or formatted numbers take a second.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/host_copy.hpp"
#include "io/csv/csv_columns.hpp"
#include "io/csv/csv_layout.hpp"
#include "io/csv/csv_scanner.hpp"
#include "io/limits.hpp"
#include "io/table/growing_array.hpp"
#include "io/table/readers.hpp"
#include "io/text/cell.hpp"
#include "io/text/text.hpp"

namespace mercer::io {
namespace {

using Kind = CsvColumn::Kind;

class CsvReader final : public Reader {
public:
    CsvReader(const ReadRequest& request, TextStream stream, CsvLayout layout)
        : request_(request),
          options_(request.options),
          stream_(std::move(stream)),
          layout_(std::move(layout)),
          plan_(plan_columns(layout_.columns, options_)),
          dtype_(chosen_dtype(options_, DType::float64)) {
        for (const std::string& name : request.keep) kept_.push_back(layout_.columns.find(name));
        for (const Index in_file : plan_.features) columns_.push_back({in_file});
        if (plan_.target) columns_.push_back({*plan_.target});
        declare_kinds();
    }

    Frame read(Index most_rows, bool whole) override {
        Frame frame;
        frame.warnings = std::exchange(layout_.warnings, {});
        std::ranges::move(std::exchange(plan_.warnings, {}), std::back_inserter(frame.warnings));
        if (!whole) stream_.extend_to_batch();
        const CsvScanner::End end = read_first(frame, most_rows, whole);
        frame.style = style_hints();
        decide_styles(frame.style, end.line);
        if (std::ranges::any_of(columns_, &CsvColumn::is_unfinished)) {
            if (whole) stream_.rewind();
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
        describe_columns(frame);
        if (!options_.like && frame.survey.rows > 0) skip_useless_columns(frame);
        for (CsvColumn& column : columns_) column.categories = {};
        return frame;
    }

private:
    Index features() const { return std::ssize(plan_.features); }
    const std::string& source() const { return layout_.columns.source; }
    std::string name(const CsvColumn& column) const { return quote(layout_.columns.names[column.in_file]); }
    DType dtype_of(const CsvColumn& column) const { return column.in_file == plan_.target ? DType::float64 : dtype_; }

    MutableMatrixView values(Frame& frame, Index i) const {
        if (i < features()) return frame.cells.mutable_view().col_range(i, 1);
        return {frame.y.data(), std::ssize(frame.y), 1};
    }

    void declare_kinds() {
        if (options_.like) {
            const Schema model = with_listed_columns(options_.like->impl());
            for (Index i = 0; i < features(); ++i) {
                const InputColumn& own = model.columns[i];
                columns_[i].declared = !own.categories.empty()    ? Kind::text
                                       : own.dates != Dates::none ? Kind::dates
                                                                  : Kind::numbers;
                columns_[i].trained_order = order_of(own.dates);
            }
            if (plan_.target && !model.target.labels.empty()) columns_.back().declared = Kind::text;
            if (plan_.target) columns_.back().refuses_text = model.target.labels.empty();
            return;
        }
        for (Index i = 0; i < features() && !layout_.nominal.empty(); ++i) {
            if (layout_.nominal[columns_[i].in_file]) columns_[i].declared = Kind::text;
        }
        for (const std::string& chosen : options_.categorical) {
            const auto column = std::ranges::find(columns_, layout_.columns.find(chosen), &CsvColumn::in_file);
            if (column != columns_.end()) column->declared = Kind::text;
        }
    }

    /// The features, the target, and then the columns that are kept as text.
    std::vector<ScannedColumn> scanned_columns() const {
        std::vector<ScannedColumn> scanned;
        scanned.reserve(columns_.size() + kept_.size());
        for (const CsvColumn& column : columns_)
            scanned.push_back({column.in_file, dtype_of(column), column.routine()});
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
        block.for_each_cell([&](Index row, std::size_t i, std::string_view cell) {
            if (i < columns_.size()) {
                --routine_cells[i];
                block.values[row * scanned.size() + i] =
                    columns_[i].first_reading(cell, block.lines[row], scanned[i].dtype);
            } else if (request_.keeps(frame.survey.rows + row)) {
                frame.kept[i - columns_.size()].cells.emplace_back(cell);
            }
        });
        for (std::size_t i = 0; i < columns_.size(); ++i) columns_[i].survey.pass(scanned[i].routine, routine_cells[i]);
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

    StyleHints style_hints() const {
        std::vector<const ColumnSurvey*> surveys;
        for (const CsvColumn& column : columns_) {
            if (!column.is_text()) surveys.push_back(&column.survey);
        }
        const std::optional<DecimalMark> mark = ColumnSurvey::common_mark(surveys);
        return {mark ? mark : request_.mark_beside, ColumnSurvey::common_order(surveys),
                layout_.dialect.separator == ';'};
    }

    void decide_styles(const StyleHints& hints, Index last_line) {
        for (CsvColumn& column : columns_) {
            try {
                column.decide(options_, hints);
            } catch (CellFault& fault) {
                if (fault.line == 0) fault.line = last_line - 1;
                fail_on_cell(column, fault);
            }
        }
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
            block.for_each_cell([&](Index row, Index k, std::string_view cell) {
                CsvColumn& column = columns_[unfinished[k]];
                try {
                    const double value = column.second_reading(cell, block.lines[row], dtype_of(column));
                    if (request_.keeps(first + row))
                        set_cell(values(frame, unfinished[k]), first + row - request_.rows.first, 0, value);
                } catch (const CellFault& fault) {
                    fail_on_cell(column, fault);
                }
            });
            first += block.rows();
        };
        CsvScanner(request_, stream_, layout_, scanned).scan(frame.survey.rows, whole, [&](std::span<CsvBlock> blocks) {
            std::ranges::for_each(blocks, read_block);
        });
        if (first != frame.survey.rows) throw FormatError(source() + ": the file changed while it was being read");
    }

    void describe_columns(Frame& frame) const {
        frame.schema = plan_.schema;
        for (Index i = 0; const CsvColumn& column : columns_) {
            const ColumnSurvey::Sort& words = column.survey.words();
            if (column.declared == Kind::unknown && column.categories.are_quantities()) {
                fail_on_cell(column, {words.line, why_not_a_number(words.first), true});
            }
            if (column.categories.overflowed() && (i == features() || use_of(column) == ColumnUse::useful)) {
                throw FormatError(fmt::format(
                    "{}: column {} has more than the limit of {} different values; {}", source(), name(column),
                    limits::categories,
                    i == features() ? "choose another target with --target" : "leave it out with --ignore"));
            }
            std::vector<std::string> categories = column.categories.sorted(values(frame, i));
            if (i == features()) {
                frame.schema.target.labels = std::move(categories);
            } else {
                frame.schema.columns[i].categories = std::move(categories);
                frame.schema.columns[i].dates = column.dates();
            }
            ++i;
        }
    }

    ColumnUse use_of(const CsvColumn& column) const {
        if (options_.like) return ColumnUse::useful;
        if (column.survey.quantities() == 0 && column.categories.count() == 0) return ColumnUse::empty;
        if (!options_.columns.empty() || column.declared == Kind::text) return ColumnUse::useful;
        if (column.in_file == 0 && layout_.has_row_names && column.dates() == Dates::none) return ColumnUse::row_names;
        return column.categories.are_identifiers() ? ColumnUse::identifiers : ColumnUse::useful;
    }

    void skip_useless_columns(Frame& frame) const {
        constexpr std::array reasons = {"", "it is empty", "it has no name, so it numbers or names the rows",
                                        "it is text with nearly all values distinct"};
        for (Index i = 0; i < features(); ++i) frame.survey.columns.push_back(use_of(columns_[i]));
        const FileSurvey& survey = request_.agreed != nullptr ? *request_.agreed : frame.survey;
        std::vector<Index> useful;
        for (Index i = 0; i < features(); ++i) {
            if (const ColumnUse use = survey.columns.at(i); use == ColumnUse::useful) {
                useful.push_back(i);
            } else {
                frame.warnings.push_back(fmt::format("{}: column {} is skipped: {}", source(), name(columns_[i]),
                                                     reasons.at(static_cast<std::size_t>(use))));
            }
        }
        if (std::ssize(useful) < features()) keep_columns(frame, useful);
    }

    [[noreturn]] void fail_on_cell(const CsvColumn& column, const CellFault& fault) const {
        std::string_view fix =
            "; correct it, leave the column out with --ignore, or read it as text with --categorical";
        if (column.in_file == plan_.target) fix = "; correct it, or read the column as text with --categorical";
        if (options_.like) {
            fix = column.declared == Kind::dates ? "; correct it, as the model needs dates here"
                                                 : "; correct it, as the model needs numbers here";
        }
        fail_at(source(), fault.line,
                fmt::format("column {}: {}{}", name(column), fault.cause, fault.needs_fix ? fix : ""));
    }

    ReadRequest request_;
    const ReadOptions& options_;
    TextStream stream_;
    CsvLayout layout_;
    ColumnPlan plan_;
    DType dtype_;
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
