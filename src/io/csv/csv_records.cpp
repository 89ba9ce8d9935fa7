#include "io/csv/csv_records.hpp"

#include <algorithm>

#include "io/limits.hpp"
#include "io/text/cell.hpp"
#include "io/text/leading_number.hpp"
#include "io/text/text.hpp"

namespace mercer::io {
namespace {

constexpr std::size_t npos = std::string_view::npos;
constexpr std::string_view open_quote = "a quote is opened and never closed";

/// A line above the table that is certainly no row: a plain comment, or Excel's "sep=;".
bool is_preamble(std::string_view text) {
    const std::string_view line = take_line(text);
    return line == "#" || line.starts_with("# ") || line.starts_with("// ") ||
           (line.starts_with("sep=") && line.size() == 5);
}

bool starts_with_quote(std::string_view text) { return text.starts_with('"') || text.starts_with('\''); }

}  // namespace

std::optional<std::string> take_arff_word(std::string_view& text, std::string_view ends) {
    while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
    if (!starts_with_quote(text)) {
        const std::string_view word = text.substr(0, text.find_first_of(ends));
        text.remove_prefix(word.size());
        return std::string(trim(word));
    }
    std::string word;
    for (std::size_t at = 1; at < text.size() && !is_line_end(text[at]); ++at) {
        if (text[at] == text.front()) {
            text.remove_prefix(at + 1);
            return word;
        }
        const bool escaped = text[at] == '\\' && at + 1 < text.size() && !is_line_end(text[at + 1]);
        const char c = escaped ? text[++at] : text[at];
        word += !escaped ? c : c == 'n' ? '\n' : c == 'r' ? '\r' : c == 't' ? '\t' : c;
    }
    return std::nullopt;
}

CsvRecords::CsvRecords(std::string_view text, const Dialect& dialect, Index line, Index first_line, bool is_last)
    : rest_(text),
      dialect_(dialect),
      separator_(dialect.separator),
      next_line_(line),
      first_line_(first_line),
      is_last_(is_last),
      above_table_(first_line == 0) {}

bool CsvRecords::is_passed_over() const {
    if (line_ < first_line_ || (above_table_ && is_preamble(rest_))) return true;
    return dialect_.arff && rest_.substr(std::min(rest_.find_first_not_of(" \t"), rest_.size())).starts_with('%');
}

bool CsvRecords::next() {
    while (!rest_.empty()) {
        start_ = rest_;
        line_ = next_line_++;
        if (is_passed_over()) {
            take_line(rest_);
            continue;
        }
        may_be_comment_ = rest_.starts_with('#');
        split_record();
        if (is_open_ && !is_last_) {
            rest_ = start_;
            next_line_ = line_;
            return false;
        }
        if (fault_.empty() && std::ranges::all_of(cells_, &std::string_view::empty)) {
            if (cells_.size() > 1 || start_.starts_with('"')) empty_row_line_ = line_;
            continue;
        }
        above_table_ = above_table_ && may_be_comment_;
        return true;
    }
    return false;
}

void CsvRecords::pass_over_comment() {
    rest_ = start_;
    take_line(rest_);
    next_line_ = line_ + 1;
}

void CsvRecords::split_record() {
    cells_.clear();
    numbers_.clear();
    quoted_.clear();
    if (!unescaped_.empty()) unescaped_.clear();
    fault_ = {};
    skip_padding();
    if (dialect_.arff && rest_.starts_with('{')) return split_sparse_record();
    while (std::ssize(cells_) <= limits::columns) {
        if (take_numbers()) break;
        if (starts_with_quote(rest_)) quoted_.push_back(cells_.size());
        cells_.push_back(take_cell());
        numbers_.push_back(missing_value);
        if (separator_ == ' ' || dialect_.arff) skip_padding();
        if (rest_.empty() || is_line_end(rest_.front()) || (dialect_.arff && rest_.front() == '%')) break;
        // Weka also separates by blanks alone.
        if (separator_ != ' ' && rest_.front() == separator_) rest_.remove_prefix(1);
        skip_padding();
    }
    rest_.starts_with('\n') ? rest_.remove_prefix(1) : void(take_line(rest_));
}

/// Splits and reads a run of bare numbers in one pass, and returns whether it reached the end of the line.
bool CsvRecords::take_numbers() {
    const char* at = std::to_address(rest_.begin());
    const char* const end = std::to_address(rest_.end());
    bool ended = false;
    while (!ended && separator_ != ' ' && std::ssize(cells_) < limits::columns) {
        double value = 0;
        const char* const stop = read_leading_number(at, end, value);
        if (stop == at || stop == end || (*stop != separator_ && !is_line_end(*stop))) break;
        cells_.emplace_back(at, stop);
        numbers_.push_back(value);
        ended = *stop != separator_;
        at = ended ? stop : stop + 1;
    }
    rest_ = {at, end};
    if (!ended) skip_padding();
    return ended;
}

void CsvRecords::split_sparse_record() {
    std::string_view row = take_line(rest_).substr(1);
    cells_.assign(dialect_.absent_cells.begin(), dialect_.absent_cells.end());
    std::vector<bool> is_bare(cells_.size());
    for (row = trim(row); !row.starts_with('}'); row = trim(row)) {
        const Index column = parse_integer(take_word(row)).value_or(-1);
        const bool quoted = starts_with_quote(trim(row));
        const std::optional<std::string> cell = take_arff_word(row, ",}");
        row = trim(row);
        if (column < 0 || column >= std::ssize(cells_) || !cell || row.find_first_of(",}") != 0) {
            fault_ = "a sparse row must be {column value, ...}, with the columns numbered from 0";
            return;
        }
        cells_[column] = unescaped_.emplace_back(*cell);
        is_bare[column] = !quoted;
        if (row.starts_with(',')) row.remove_prefix(1);
    }
    for (std::size_t i = 0; i < cells_.size(); ++i) {
        if (!is_bare[i]) quoted_.push_back(i);
    }
    row = trim(row.substr(1));
    if (!row.empty() && !row.starts_with('%')) fault_ = "text follows the closing brace";
}

void CsvRecords::skip_padding() {
    while (rest_.starts_with(' ') || (rest_.starts_with('\t') && separator_ != '\t')) rest_.remove_prefix(1);
}

std::string_view CsvRecords::take_cell() {
    if (!dialect_.arff) return rest_.starts_with('"') ? take_quoted_cell() : take_plain_cell();
    if (std::optional<std::string> word = take_arff_word(rest_, ",\t%\r\n"))
        return unescaped_.emplace_back(std::move(*word));
    fault_ = open_quote;
    rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    return {};
}

std::string_view CsvRecords::take_plain_cell() {
    const char other = separator_ == ' ' ? '\t' : separator_;
    const auto ends_cell = [separator = separator_, other](char c) {
        return c == separator || c == other || is_line_end(c);
    };
    std::string_view cell(rest_.begin(), std::ranges::find_if(rest_, ends_cell));
    rest_.remove_prefix(cell.size());
    cell = trim(cell);
    const bool single_quoted = cell.size() >= 2 && cell.front() == '\'' && cell.back() == '\'';
    return single_quoted ? trim(cell.substr(1, cell.size() - 2)) : cell;
}

std::string_view CsvRecords::take_quoted_cell() {
    std::size_t close = rest_.find('"', 1);
    bool escaped = false;
    while (close != npos && rest_.substr(close).starts_with("\"\"")) {
        escaped = true;
        close = rest_.find('"', close + 2);
    }
    if (close == npos) {
        fault_ = open_quote;
        is_open_ = true;
        rest_ = rest_.substr(rest_.size());
        return {};
    }
    std::string_view cell = rest_.substr(1, close - 1);
    next_line_ += count_lines(rest_.substr(0, close)) - (cell.empty() || !is_line_end(cell.back()) ? 1 : 0);
    rest_.remove_prefix(close + 1);
    if (!take_plain_cell().empty()) fault_ = "text follows a closing quote; write a quote within quotes as \"\"";
    if (escaped) {
        std::string& plain = unescaped_.emplace_back();
        for (std::size_t i = 0; i < cell.size(); i += cell[i] == '"' ? 2 : 1) plain += cell[i];
        cell = plain;
    }
    return trim(cell);
}

}  // namespace mercer::io
