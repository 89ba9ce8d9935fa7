#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer::io {

struct Dialect {
    /// A space stands for any run of blanks.
    char separator = ',';
    /// ARFF quotes with either mark, escapes with a backslash, comments with %, and has sparse rows in braces.
    bool arff = false;
    /// For each column, what a sparse row means by leaving it out.
    std::vector<std::string> absent_cells = {};
};

/// Splits text into records of cells, as RFC 4180 does. It also trims cells, takes any line end, and passes over
/// empty rows and the comments above the table.
class CsvRecords {
public:
    /// `text` is whole lines from the line `line` on. Those before `first_line` are passed over unread.
    /// Unless it `is_last`, a record that is still within quotes at its end is left in `rest`.
    CsvRecords(std::string_view text, const Dialect& dialect, Index line, Index first_line, bool is_last);

    /// Moves to the next record, and returns false after the last.
    bool next();

    /// Valid until the next call of `next`. A record stops being split once it is past the limit on columns.
    std::span<const std::string_view> cells() const { return cells_; }
    /// The value of each cell that is a bare number between separators. The others are NaN or absent.
    std::span<const double> numbers() const { return numbers_; }
    bool is_quoted(std::size_t cell) const { return std::ranges::binary_search(quoted_, cell); }
    /// Where the record starts.
    Index line() const { return line_; }
    /// What is wrong with the record, if anything.
    std::string_view fault() const { return fault_; }
    /// Whether the record starts with "#". Only its width tells whether that is a comment or a cell.
    bool may_be_comment() const { return may_be_comment_; }

    /// Takes the record's first line for a comment, so that a quote in it does not reach into the next.
    void pass_over_comment();

    /// The last row so far that was passed over because all its cells are empty, or 0. A blank line is no row.
    Index empty_row_line() const { return empty_row_line_; }

    std::string_view rest() const { return rest_; }
    Index next_line() const { return next_line_; }

private:
    bool is_passed_over() const;
    void split_record();
    bool take_numbers();
    void split_sparse_record();
    void skip_padding();
    std::string_view take_cell();
    std::string_view take_plain_cell();
    std::string_view take_quoted_cell();

    std::string_view start_;  ///< The text from the record on.
    std::string_view rest_;
    const Dialect& dialect_;
    char separator_;
    Index line_ = 0;
    Index empty_row_line_ = 0;
    Index next_line_;
    Index first_line_;
    bool is_last_;
    std::vector<std::string_view> cells_;
    std::vector<double> numbers_;
    std::vector<std::size_t> quoted_;
    std::deque<std::string> unescaped_;  ///< Owns the cells that had doubled quotes.
    std::string_view fault_;
    bool is_open_ = false;
    bool may_be_comment_ = false;
    bool above_table_;
};

/// Removes a word of an ARFF file, in quotes or not, from the front of `text`. Nothing if a quote is left open.
std::optional<std::string> take_arff_word(std::string_view& text, std::string_view ends);

}  // namespace mercer::io
