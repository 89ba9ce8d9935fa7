#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/numeric.hpp"
#include "io/text/dates.hpp"
#include "io/text/text.hpp"
#include "mercer/table.hpp"

namespace mercer::io {

struct Cell {
    std::string_view text;
    Index line = 0;
    bool quoted = false;
};

/// What the other columns of a file show of how it is written.
struct StyleHints {
    std::optional<DecimalMark> mark = {};
    Dates order = Dates::any_order;
    /// Semicolons are the separator of the locales that write 2.500 for 2500.
    bool points_may_group = false;
};

/// Which plain numbers can show nothing new of a column, and so need only be counted.
enum class Routine : std::uint8_t { nothing, whole_numbers, numbers };

inline bool covers(Routine routine, std::string_view number) {
    return routine != Routine::nothing && !is_zero_padded(number) &&
           (routine == Routine::numbers || std::ranges::count(number, '.') == 0);
}

/// What the cells of one column show of how they are written. A cell that has only one reading vouches for it.
struct ColumnSurvey {
    /// Cells of one sort.
    struct Sort {
        Index count = 0;
        Index line = 0;  ///< Of the first.
        std::string first;

        void add(const Cell& cell);
    };
    /// The dates under one of the `DateReadings`.
    struct Reading {
        Index count = 0;
        double low = infinity;
        double high = -infinity;
        std::uint64_t hash = 0;
    };

    /// These two return false if the cell is not of their kind.
    bool look_as_number(const Cell& cell);
    bool look_as_date(const Cell& cell, std::string_view format);
    void look_at_plain_number(const Cell& cell);

    Index quantities() const { return numbers + dates; }
    bool has_fractions() const { return only_mark[0] + either_with_point.count + formatted > 0; }
    /// The mark that most cells vouch for.
    std::optional<DecimalMark> mark() const;
    /// Whether no other order reads more of the dates.
    bool allows(Dates order) const;
    /// The order that the dates show. If they leave it open, `hint` where they allow it, `any_order` where that changes
    /// no value, and otherwise nothing.
    std::optional<Dates> order(Dates hint) const;

    Index numbers = 0;
    Index formatted = 0;
    Index dates = 0;
    Sort words;
    Sort padded;  ///< 007
    std::array<Index, 2> only_mark = {};
    Sort either_with_point;  ///< 1.234
    Sort either_with_comma;  ///< 1,234
    Sort either_order;       ///< 01/02/24
    std::array<Reading, 4> readings = {};
    std::string unit;  ///< The first.
    Sort with_word;    ///< 5 kg
    Sort other_currency;
};

}  // namespace mercer::io
