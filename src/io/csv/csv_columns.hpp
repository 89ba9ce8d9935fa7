#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "io/csv/column_survey.hpp"
#include "io/table/frame.hpp"
#include "io/text/categories.hpp"
#include "io/text/cell.hpp"

namespace mercer::io {

/// A fault or a warning about a column. The line is 0 if no one cell is the cause.
struct Remark {
    Index line = 0;
    std::string text;
};

/// A column being read: a feature or the target. Each batch of cells goes through `first_reading`, `decide_styles`,
/// `second_reading` if the column is unfinished, and `finish`.
struct CsvColumn {
    /// The first four leave the type to the cells.
    enum class Kind : std::uint8_t { feature, target, classes, measurements, numbers, dates, text };

    const MissingMarks* marks;
    Index in_file = 0;
    DType dtype = DType::float64;
    Kind kind = Kind::feature;
    Dates dates = Dates::none;  ///< This and `spelling` start as the model or the header has them.
    Spelling spelling = {};
    std::optional<DecimalMark> declared_mark = {};
    bool is_trained = false;
    bool is_named_as_id = false;
    std::set<std::string, std::less<>> marks_as_values = {};  ///< Those among the model's categories.
    ColumnSurvey survey = {};
    bool ambiguous_before = false;  ///< Whether an earlier batch rested on the style.

    // Of the rows in hand.
    Categories categories = {};
    std::set<std::string> bare_marks = {};  ///< That were taken for missing text.
    bool has_codes = true;                  ///< Whether every cell so far has its code.
    bool is_unfinished = false;
    std::optional<Remark> fault = {};
    std::vector<Remark> warnings = {};

    /// Takes its type and spelling from the training file.
    void follow(const InputColumn& trained);
    /// The plain numbers that need no `first_reading`, and only be counted by `pass`.
    Routine routine() const;
    void pass(Routine routine, Index count);
    /// The cell's value if it is plain, or its code if the column began as text.
    double first_reading(Cell cell);
    double second_reading(const Cell& cell);
    /// Returns the categories, and renumbers `codes` to them.
    std::vector<std::string> finish(MutableMatrixView codes);

    bool is_text() const;
    void decide(const ReadOptions& options, const StyleHints& hints);

private:
    bool look_as_quantity(const Cell& cell);
    double code(const Cell& cell);
    const ColumnSurvey::Sort& words() const;
    void refuse(Index line, std::string cause);
    /// Adds the fixes. The cause is by default that the cell has no reading.
    void refuse_cell(Index line, std::string_view cell, std::string cause = {});
    void decide_dates(const ReadOptions& options, const StyleHints& hints);
    void decide_numbers(const ReadOptions& options, const StyleHints& hints);
    void check_text();
};

/// Settles how each column is written, and returns `hints` with what the columns show.
StyleHints decide_styles(std::span<CsvColumn> columns, const ReadOptions& options, StyleHints hints);

/// Reads strings as the model's columns in a file would be, and gives them as `encode` takes them. `cells` has any
/// number for each column. Throws `InvalidArgument`.
std::vector<std::vector<double>> read_cells(const Schema& model, std::span<const std::vector<std::string>> cells,
                                            std::vector<std::string>& warnings);

/// A column that was kept from `frame`, whose rows are on `lines`. A missing cell is NaN. Throws `FormatError`.
std::vector<double> read_numbers(const Frame& frame, const KeptColumn& kept, std::span<const Index> lines,
                                 const ReadOptions& options);

}  // namespace mercer::io
