// CSV and ARFF. A first pass reads the plain numbers and the text, and surveys how each column is written. Only columns
// of dates or dressed numbers take a second.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/checks.hpp"
#include "io/cell.hpp"
#include "io/csv_columns.hpp"
#include "io/csv_layout.hpp"
#include "io/growing_rows.hpp"
#include "io/limits.hpp"
#include "io/readers.hpp"
#include "io/text.hpp"

namespace mercer::io {
namespace {

using Cells = std::span<const std::string_view>;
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
        const Position end = read_first(frame, most_rows, whole);
        decide_styles(end.line);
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
    /// Where a pass ended.
    struct Position {
        std::string_view rest;
        Index line = 0;
        Index footer_line = 0;
    };

    Index width() const { return std::ssize(layout_.columns.names); }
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

    /// Calls `visit(line, cells, numbers)` for up to `most` rows: those of the window, or with `whole` of all that
    /// follow too.
    template <class Visit>
    Position for_each_row(Index most, bool whole, Visit visit) {
        for (Index row = 0;; stream_.extend()) {
            const auto [text, footer] = stream_.is_last() ? split_footer(stream_.window(), layout_)
                                                          : std::pair(stream_.window(), std::string_view());
            CsvRecords records(text, layout_.dialect, stream_.line(), layout_.data_line, stream_.is_last());
            while (row != most && records.next()) {
                Cells cells = records.cells();
                while (std::ssize(cells) > width() && cells.back().empty()) cells = cells.first(cells.size() - 1);
                if (std::ssize(cells) != width() && records.may_be_comment()) {
                    if (cells.size() > 1 && !cells.front().starts_with("# ")) doubtful_line_ = records.line();
                    continue;
                }
                if (options_.like) doubtful_line_ = std::max(doubtful_line_, records.empty_row_line());
                if (!records.fault().empty()) fail_at(source(), records.line(), records.fault());
                if (std::ssize(cells) != width()) fail_on_width(records.line(), std::ssize(cells));
                visit(records.line(), cells, records.numbers());
                ++row;
            }
            const std::string_view rest = stream_.window().substr(text.size() - records.rest().size());
            if (row != most && stream_.is_last())
                return {{}, records.next_line(), footer.empty() ? 0 : records.next_line()};
            if (row == most || (!whole && row > 0)) return {rest, records.next_line()};
            stream_.advance_to(rest, records.next_line());
            if (std::ssize(rest) > limits::row_bytes) {
                fail_at(source(), stream_.line(),
                        fmt::format("a quote is opened and not closed within the limit of {}",
                                    readable_size(limits::row_bytes)));
            }
            // A record that is still open is split again from its start, so its window must grow geometrically.
            for (const std::size_t size = rest.size(); !stream_.is_last() && stream_.window().size() < size + size / 4;)
                stream_.extend();
        }
    }

    Position read_first(Frame& frame, Index most_rows, bool whole) {
        for (const Index column : kept_) frame.kept.push_back({layout_.columns.names[column], {}});
        GrowingRows rows(dtype_, features(), source());
        const Position end =
            for_each_row(most_rows, whole, [&](Index line, Cells cells, std::span<const double> numbers) {
                const auto reading = [&](CsvColumn& column, DType dtype) {
                    const double number =
                        column.in_file < std::ssize(numbers) ? numbers[column.in_file] : missing_value;
                    return column.first_reading(cells[column.in_file], number, line, dtype);
                };
                if (!request_.keeps(frame.survey.rows++)) {
                    for (CsvColumn& column : columns_) reading(column, dtype_of(column));
                    return;
                }
                rows.add(1);
                const MutableMatrixView table = rows.view();
                for (Index i = 0; i < table.cols(); ++i)
                    set_cell(table, table.rows() - 1, i, reading(columns_[i], dtype_));
                if (plan_.target) frame.y.push_back(reading(columns_.back(), DType::float64));
                frame.lines.push_back(line);
                for (std::size_t i = 0; i < kept_.size(); ++i) frame.kept[i].cells.emplace_back(cells[kept_[i]]);
            });
        frame.cells = std::move(rows).finish();
        return end;
    }

    void decide_styles(Index last_line) {
        std::vector<const ColumnSurvey*> surveys;
        for (const CsvColumn& column : columns_) {
            if (!column.is_text()) surveys.push_back(&column.survey);
        }
        const std::optional<DecimalMark> mark = ColumnSurvey::common_mark(surveys);
        const std::optional<DateOrder> order = ColumnSurvey::common_order(surveys);
        for (CsvColumn& column : columns_) {
            try {
                column.decide(options_, {mark, order, layout_.dialect.separator == ';'});
            } catch (CellFault& fault) {
                if (fault.line == 0) fault.line = last_line - 1;
                fail_on_cell(column, fault);
            }
        }
    }

    void read_again(Frame& frame, bool whole) {
        Index row = 0;
        for_each_row(frame.survey.rows, whole, [&](Index line, Cells cells, std::span<const double> /*numbers*/) {
            for (Index i = 0; CsvColumn & column : columns_) {
                try {
                    if (column.is_unfinished) {
                        const double value = column.second_reading(cells[column.in_file], line, dtype_of(column));
                        if (request_.keeps(row)) set_cell(values(frame, i), row - request_.rows.first, 0, value);
                    }
                } catch (const CellFault& fault) {
                    fail_on_cell(column, fault);
                }
                ++i;
            }
            ++row;
        });
        if (row != frame.survey.rows) throw FormatError(source() + ": the file changed while it was being read");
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

    [[noreturn]] void fail_on_width(Index line, Index cells) const {
        fail_at(source(), line,
                fmt::format("{}, where {} on line {} has {}; give every row a cell for each column, and quote a cell "
                            "that holds the separator",
                            count_of(cells, "cell"), layout_.columns.named ? "the header" : "the row",
                            layout_.first_line, width()));
    }

    [[noreturn]] void fail_on_cell(const CsvColumn& column, const CellFault& fault) const {
        std::string_view mend =
            "; correct it, leave the column out with --ignore, or read it as text with --categorical";
        if (column.in_file == plan_.target) mend = "; correct it, or read the column as text with --categorical";
        if (options_.like) {
            mend = column.declared == Kind::dates ? "; correct it, as the model needs dates here"
                                                  : "; correct it, as the model needs numbers here";
        }
        fail_at(source(), fault.line,
                fmt::format("column {}: {}{}", name(column), fault.cause, fault.needs_mend ? mend : ""));
    }

    ReadRequest request_;
    const ReadOptions& options_;
    TextStream stream_;
    CsvLayout layout_;
    ColumnPlan plan_;
    DType dtype_;
    std::vector<CsvColumn> columns_;  ///< The features, then the target.
    std::vector<Index> kept_;
    Index doubtful_line_ = 0;  ///< The last that was passed over, though it may be meant as a row.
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
