#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer::io {

/// Splits text into records of cells, as RFC 4180 does. It also trims cells, takes any line end, and passes over
/// empty rows and the comments above the table. A space as the separator stands for any run of blanks.
class CsvRecords {
public:
    CsvRecords(std::string_view text, char separator) : rest_(text), separator_(separator) {}

    /// Moves to the next record, and returns false after the last.
    bool next();

    /// Valid until the next call of `next`.
    std::span<const std::string_view> cells() const { return cells_; }
    /// Where the record starts.
    Index line() const { return line_; }
    /// What is wrong with the record's quotes, if anything.
    std::string_view fault() const { return fault_; }
    /// Whether the record starts with "#". Only its width tells whether that is a comment or a cell.
    bool may_be_comment() const { return may_be_comment_; }

private:
    void split_record();
    void skip_padding();
    std::string_view take_plain_cell();
    std::string_view take_quoted_cell();

    std::string_view rest_;
    char separator_;
    Index line_ = 0;
    Index next_line_ = 1;
    std::vector<std::string_view> cells_;
    std::deque<std::string> unescaped_;  ///< Owns the cells that had doubled quotes.
    std::string_view fault_;
    bool may_be_comment_ = false;
    bool above_table_ = true;
};

}  // namespace mercer::io
