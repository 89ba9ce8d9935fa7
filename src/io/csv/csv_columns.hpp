#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "io/csv/column_survey.hpp"
#include "io/text/cell.hpp"

namespace mercer::io {

/// Numbers the distinct cells of a text column in order of appearance, up to the limit on categories.
class Categories {
public:
    /// NaN for a missing cell, and for a new one past the limit.
    double code(std::string_view cell);

    Index count() const { return std::ssize(codes_); }
    bool overflowed() const { return overflowed_; }
    /// Whether so many cells differ that they identify rows, rather than describing them.
    bool are_identifiers() const;
    /// Whether most are numbers or dates in a form that has no reading, or among placeholders.
    bool are_quantities() const;

    /// Also renumbers `codes`, which `code` gave, to match.
    std::vector<std::string> sorted(MutableMatrixView codes) const;

private:
    struct Hash : std::hash<std::string_view> {
        using is_transparent = void;
    };

    std::unordered_map<std::string, Index, Hash, std::equal_to<>> codes_;
    Index cells_ = 0;  ///< That were not missing, up to the overflow.
    bool overflowed_ = false;
};

/// A column being read: a feature or the target.
struct CsvColumn {
    enum class Kind : std::uint8_t { unknown, numbers, dates, text };

    Index in_file = 0;
    Kind declared = Kind::unknown;                ///< By the user, the model or the file's header.
    std::optional<DateOrder> trained_order = {};  ///< In the model's training file.
    bool refuses_text = false;
    ColumnSurvey survey = {};
    bool ambiguous_before = false;  ///< Whether an earlier batch rested on `style`.

    // Of the rows in hand.
    Categories categories = {};
    bool has_codes = false;               ///< Whether every cell so far has its code.
    bool is_unfinished = false;           ///< Whether the cells must be read again.
    std::optional<CellStyle> style = {};  ///< Unset for text.

    /// The cell's value if it is plain, or its code if the column began as text.
    double first_reading(std::string_view cell, Index line, DType dtype);
    /// The plain numbers that need no `first_reading`.
    Routine routine() const { return declared == Kind::text || has_codes ? Routine::nothing : survey.routine(); }
    /// Sets `style` and `is_unfinished` from the survey. Throws `CellFault`.
    void decide(const ReadOptions& options, StyleHints hints);
    /// Throws `CellFault`.
    double second_reading(std::string_view cell, Index line, DType dtype);

    /// Whether most of its cells are words.
    bool is_text() const;
    Dates dates() const;
};

/// Cells that held numbers or dates in training, read as a file's column would be. Throws `InvalidArgument`.
std::vector<double> read_quantities(std::span<const std::string> cells, Dates dates);

}  // namespace mercer::io
