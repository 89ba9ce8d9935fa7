#include "io/csv_records.hpp"

#include <algorithm>

#include "io/text.hpp"

namespace mercer::io {

namespace {

/// A line above the table that is certainly no row: a plain comment, or Excel's "sep=;".
bool is_preamble(std::string_view text) {
    const std::string_view line = take_line(text);
    return line == "#" || line.starts_with("# ") || (line.starts_with("sep=") && line.size() == 5);
}

}  // namespace

bool CsvRecords::next() {
    while (!rest_.empty()) {
        line_ = next_line_++;
        if (above_table_ && is_preamble(rest_)) {
            take_line(rest_);
            continue;
        }
        may_be_comment_ = rest_.starts_with('#');
        split_record();
        if (fault_.empty() && std::ranges::all_of(cells_, &std::string_view::empty)) continue;
        above_table_ = above_table_ && may_be_comment_;
        return true;
    }
    return false;
}

void CsvRecords::split_record() {
    cells_.clear();
    unescaped_.clear();
    fault_ = {};
    skip_padding();
    while (true) {
        cells_.push_back(rest_.starts_with('"') ? take_quoted_cell() : take_plain_cell());
        if (separator_ == ' ') skip_padding();
        if (rest_.empty() || is_line_end(rest_.front())) break;
        if (separator_ != ' ') rest_.remove_prefix(1);
        skip_padding();
    }
    take_line(rest_);
}

void CsvRecords::skip_padding() {
    while (rest_.starts_with(' ') || (rest_.starts_with('\t') && separator_ != '\t')) rest_.remove_prefix(1);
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
    while (close != std::string_view::npos && rest_.substr(close).starts_with("\"\"")) {
        escaped = true;
        close = rest_.find('"', close + 2);
    }
    if (close == std::string_view::npos) {
        fault_ = "a quote is opened and never closed";
        rest_ = {};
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
