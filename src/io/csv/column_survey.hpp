#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/table/schema.hpp"

namespace mercer::io {

/// How the cells of a column of quantities are written.
struct CellStyle {
    bool dates = false;
    DecimalMark decimal = DecimalMark::point;
    DateOrder order = DateOrder::day_first;

    bool operator==(const CellStyle&) const = default;
    /// Nothing if the cell is not written so.
    std::optional<double> read(std::string_view cell) const;
    /// A clause that says why `read` gave nothing, or a value that is too large.
    std::string why_not(std::string_view cell) const;
};

/// What the rest of a file says of a column that does not decide its own style.
struct StyleHints {
    std::optional<DecimalMark> mark = {};
    std::optional<DateOrder> order = {};
    /// Semicolons are the separator of the locales that write 2.500 for 2500.
    bool points_may_group = false;
};

/// A cell that has no reading or two.
struct CellFault {
    Index line = 0;
    std::string cause;
    bool needs_fix = false;  ///< Whether `cause` does not say what to do.
};

/// Which plain numbers can show nothing new of a column, and so need only be counted.
enum class Routine : std::uint8_t { nothing, whole_numbers, numbers };

inline bool covers(Routine routine, std::string_view number) {
    return routine == Routine::numbers || (routine == Routine::whole_numbers && std::ranges::count(number, '.') == 0);
}

/// What the cells of one column show of how they are written. A cell that has only one reading vouches for its style.
class ColumnSurvey {
public:
    /// Cells of one sort.
    struct Sort {
        Index count = 0;
        Index line = 0;  ///< Of the first.
        std::string first;

        void add(std::string_view cell, Index own_line);
    };

    /// Returns the cell's value if it is a plain number that fits `dtype`, and else NaN.
    double look(std::string_view cell, Index line, DType dtype);

    Routine routine() const {
        if (quantities() == 0) return Routine::nothing;
        return only_mark_[0] > 0 && only_mark_[1] == 0 ? Routine::numbers : Routine::whole_numbers;
    }
    /// Counts plain numbers that `routine` covered.
    void pass(Routine routine, Index count) {
        numbers_ += count;
        if (routine == Routine::numbers) only_mark_[0] += count;
    }

    Index quantities() const { return numbers_ + dates_; }
    const Sort& words() const { return words_; }
    bool has_dates() const { return dates_ > numbers_; }
    /// Whether `look` gave every value as this style does.
    bool is_plain(const CellStyle& style) const;

    /// The mark that these columns vouch for, unless that is both or none.
    static std::optional<DecimalMark> common_mark(std::span<const ColumnSurvey* const> columns);
    static std::optional<DateOrder> common_order(std::span<const ColumnSurvey* const> columns);

    /// The style that the options ask for, or else the cells, or else the hints. Throws `CellFault` where none decides.
    CellStyle style(bool dates, const ReadOptions& options, const StyleHints& hints) const;
    /// Whether the order of day and month mattered to any cell.
    bool has_order() const { return either_order_.count + only_order_[0] + only_order_[1] > 0; }
    bool has_ambiguous_cells() const {
        return either_with_point_.count + either_with_comma_.count + either_order_.count + dotted_ > 0;
    }

private:
    bool look_as_number(std::string_view cell, Index line);
    bool look_as_date(std::string_view cell, Index line);

    Index numbers_ = 0;
    Index formatted_ = 0;
    Index dates_ = 0;
    Sort words_;
    std::array<Index, 2> only_mark_ = {};
    Sort either_with_point_;  ///< 1.234
    Sort either_with_comma_;  ///< 1,234
    std::array<Index, 2> only_order_ = {};
    Sort either_order_;
    Index dotted_ = 0;  ///< 01.02.2024, which has the day first unless something says otherwise.
    std::string_view currency_;
    Sort other_currency_;
};

}  // namespace mercer::io
