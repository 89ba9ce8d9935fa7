// One pass reads every number and counts the words. Only a file with text columns takes a second, for its categories.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "io/cell.hpp"
#include "io/csv_layout.hpp"
#include "io/csv_records.hpp"
#include "io/files.hpp"
#include "io/readers.hpp"
#include "io/text.hpp"

namespace mercer::io {
namespace {

/// A text column identifies rows, rather than describing them, if it has this many cells and this share differ.
constexpr Index fewest_identifiers = 10;
constexpr double distinct_share_of_identifiers = 0.9;

/// A column being read: a feature or the target.
struct Column {
    enum class Kind : std::uint8_t { unknown, numeric, text };

    Index in_file = 0;
    MutableMatrixView values;
    Kind kind = Kind::unknown;
    Index numbers = 0;
    Index words = 0;
    std::string first_word = {};
    Index line_of_first_word = 0;
    std::map<std::string, Index, std::less<>> categories = {};  ///< Numbered in order of appearance.

    bool needs_categories() const { return kind == Kind::text || words > 0; }
};

class CsvReader {
public:
    explicit CsvReader(const ReadRequest& request)
        : options_(request.options),
          text_(without_byte_order_mark(request.bytes)),
          layout_(detect_layout(text_, source_name(request.path), options_)),
          plan_(plan_columns(layout_.columns, options_)) {
        for (const std::string& name : request.keep) {
            kept_.push_back(layout_.columns.find(name));
            frame_.kept.push_back({layout_.columns.names[kept_.back()], {}});
        }
    }

    Frame read() && {
        frame_.warnings = std::move(plan_.warnings);
        prepare_columns();
        read_numbers();
        if (std::ranges::any_of(columns_, &Column::needs_categories)) read_categories();
        if (plan_.target) plan_.schema.target.labels = sorted_categories(columns_.back());
        for (std::size_t i = 0; i < plan_.features.size(); ++i) {
            plan_.schema.columns[i].categories = sorted_categories(columns_[i]);
        }
        frame_.schema = std::move(plan_.schema);
        frame_.cells = first_rows(frame_.cells, rows());
        if (plan_.target) frame_.y.resize(rows());
        if (!options_.like && rows() > 0) skip_useless_columns();
        return std::move(frame_);
    }

private:
    Index rows() const { return std::ssize(frame_.lines); }
    Index width() const { return std::ssize(layout_.columns.names); }
    const std::string& source() const { return layout_.columns.source; }
    std::string name(const Column& column) const { return quote(layout_.columns.names[column.in_file]); }

    void prepare_columns() {
        // A row takes a line, and at least a byte for each cell.
        Index capacity = std::min(count_lines(text_), std::ssize(text_) / width() + 1);
        if (options_.max_rows >= 0) capacity = std::min(capacity, options_.max_rows);
        frame_.cells = zeros(chosen_dtype(options_, DType::float64), capacity, std::ssize(plan_.features));
        for (Index i = 0; i < frame_.cells.cols(); ++i) {
            columns_.push_back({plan_.features[i], frame_.cells.mutable_view().col_range(i, 1)});
        }
        if (plan_.target) {
            frame_.y.resize(capacity);
            columns_.push_back({*plan_.target, MutableMatrixView(frame_.y.data(), capacity, 1)});
        }

        if (options_.like) {
            const Schema& model = options_.like->impl();
            for (std::size_t i = 0; i < columns_.size(); ++i) {
                const auto& categories = i < model.columns.size() ? model.columns[i].categories : model.target.labels;
                columns_[i].kind = categories.empty() ? Column::Kind::numeric : Column::Kind::text;
            }
            return;
        }
        for (const std::string& chosen : options_.categorical) {
            const auto column = std::ranges::find(columns_, layout_.columns.find(chosen), &Column::in_file);
            if (column != columns_.end()) column->kind = Column::Kind::text;
        }
    }

    /// Calls `visit(row, line, cells)` for each row of data.
    template <class Visit>
    void for_each_row(Visit visit) const {
        Index row = 0;
        for (CsvRecords records(text_, layout_.separator); row != options_.max_rows && records.next();) {
            if (records.line() < layout_.first_line) continue;
            auto cells = records.cells();
            while (std::ssize(cells) > width() && cells.back().empty()) cells = cells.first(cells.size() - 1);
            if (std::ssize(cells) != width() && records.may_be_comment()) continue;
            if (!records.fault().empty()) fail_at(source(), records.line(), records.fault());
            if (std::ssize(cells) != width()) fail_on_width(records.line(), std::ssize(cells));
            if (!layout_.columns.named || records.line() > layout_.first_line) visit(row++, records.line(), cells);
        }
    }

    void read_numbers() {
        for_each_row([this](Index row, Index line, std::span<const std::string_view> cells) {
            frame_.lines.push_back(line);
            for (std::size_t i = 0; i < kept_.size(); ++i) frame_.kept[i].cells.emplace_back(cells[kept_[i]]);
            for (Column& column : columns_) {
                if (column.kind != Column::Kind::text) read_number(column, row, line, cells[column.in_file]);
            }
        });
        for (const Column& column : columns_) {
            if (column.words > 0 && column.words < column.numbers) {
                fail_on_cell(column, column.line_of_first_word, column.first_word);
            }
        }
    }

    void read_number(Column& column, Index row, Index line, std::string_view cell) const {
        const std::optional<double> number = parse_number(cell);
        if (number && fits(*number, column.values.dtype())) {
            set_cell(column.values, row, 0, *number);
            ++column.numbers;
        } else if (is_missing(cell)) {
            set_cell(column.values, row, 0, missing_value);
        } else if (column.kind == Column::Kind::numeric) {
            fail_on_cell(column, line, cell);
        } else if (column.words++ == 0) {
            column.first_word = cell;
            column.line_of_first_word = line;
        }
    }

    void read_categories() {
        for_each_row([this](Index row, Index /*line*/, std::span<const std::string_view> cells) {
            for (Column& column : columns_) {
                if (column.needs_categories()) set_cell(column.values, row, 0, code(column, cells[column.in_file]));
            }
        });
        for (const Column& column : columns_) {
            if (column.kind == Column::Kind::unknown) refuse_quantities_as_text(column);
        }
    }

    static double code(Column& column, std::string_view cell) {
        if (is_missing(cell)) return missing_value;
        auto found = column.categories.find(cell);
        if (found == column.categories.end()) {
            found = column.categories.emplace(cell, std::ssize(column.categories)).first;
        }
        return static_cast<double>(found->second);
    }

    /// Dates, decimal commas and numbers among placeholders must not pass as categories.
    void refuse_quantities_as_text(const Column& column) const {
        const auto quantities = std::ranges::count_if(column.categories, [](const auto& category) {
            return parse_number(category.first) || looks_like_quantity(category.first);
        });
        if (2 * quantities > std::ssize(column.categories)) {
            fail_on_cell(column, column.line_of_first_word, column.first_word);
        }
    }

    /// Also renumbers the column's cells to match.
    std::vector<std::string> sorted_categories(const Column& column) const {
        std::vector<std::string> sorted;
        std::vector<double> ranks(column.categories.size());
        for (const auto& [text, number] : column.categories) {
            ranks[number] = static_cast<double>(sorted.size());
            sorted.push_back(text);
        }
        for (Index row = 0; !sorted.empty() && row < rows(); ++row) {
            const double value = column.values(row, 0);
            if (!std::isnan(value)) set_cell(column.values, row, 0, ranks[static_cast<std::size_t>(value)]);
        }
        return sorted;
    }

    /// Why a feature says nothing about its rows, if that is so.
    std::string_view why_useless(const Column& column) const {
        if (column.numbers == 0 && column.categories.empty()) return "it is empty";
        if (!options_.columns.empty() || column.kind == Column::Kind::text) return {};
        if (column.in_file == 0 && layout_.has_row_names) return "it has no name, so it numbers or names the rows";
        const Index present = column.numbers + column.words;
        const bool distinct = static_cast<double>(column.categories.size()) >
                              distinct_share_of_identifiers * static_cast<double>(present);
        return present >= fewest_identifiers && distinct ? "it is text with nearly all values distinct" : "";
    }

    void skip_useless_columns() {
        std::vector<Index> useful;
        for (Index i = 0; i < frame_.cells.cols(); ++i) {
            if (const std::string_view why = why_useless(columns_[i]); why.empty()) {
                useful.push_back(i);
            } else {
                frame_.warnings.push_back(
                    fmt::format("{}: column {} is skipped: {}", source(), name(columns_[i]), why));
            }
        }
        if (std::ssize(useful) < frame_.cells.cols()) keep_columns(frame_, useful);
    }

    [[noreturn]] void fail_on_width(Index line, Index cells) const {
        fail_at(source(), line,
                fmt::format("{}, where {} on line {} has {}; give every row a cell for each column, and quote a cell "
                            "that holds the separator",
                            count_of(cells, "cell"), layout_.columns.named ? "the header" : "the row",
                            layout_.first_line, width()));
    }

    [[noreturn]] void fail_on_cell(const Column& column, Index line, std::string_view cell) const {
        std::string_view mend = ", leave the column out with --ignore, or read it as text with --categorical";
        if (column.in_file == plan_.target) mend = ", or read the column as text with --categorical";
        if (options_.like) mend = ", as the model needs numbers here";
        fail_at(source(), line, fmt::format("column {}: {}; correct it{}", name(column), why_not_a_number(cell), mend));
    }

    const ReadOptions& options_;
    std::string_view text_;
    CsvLayout layout_;
    ColumnPlan plan_;
    std::vector<Column> columns_;  ///< The features, then the target.
    std::vector<Index> kept_;
    Frame frame_;
};

}  // namespace

Frame parse_csv(const ReadRequest& request) {
    if (const std::size_t bad = find_invalid_utf8(request.bytes); bad != std::string_view::npos) {
        fail_at(source_name(request.path), count_lines(request.bytes.substr(0, bad + 1)),
                "the text is not UTF-8 (Windows-1252, perhaps); save it as UTF-8");
    }
    return CsvReader(request).read();
}

}  // namespace mercer::io
