#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "mercer/matrix.hpp"

// The values of a text column, each of which may be typed in several ways.

namespace mercer::io {

/// Numbers the distinct cells of a column in order of appearance, up to the limit on categories.
class Categories {
public:
    /// NaN from the first cell past the limit on.
    double code(std::string_view cell);

    const std::vector<std::string>& spellings() const { return spellings_; }
    const std::vector<Index>& counts() const { return counts_; }
    bool overflowed() const { return overflowed_; }
    /// Whether so many cells differ that they identify rows, rather than describing them.
    bool are_identifiers() const;

    /// The values in order, each under its commonest spelling. Spellings of one value differ in blanks and Unicode
    /// form. Unless `exact`, they also differ as 1, +1 and 1.0 do, and in case if any has over two characters.
    std::vector<std::string> values(bool exact) const;

private:
    struct Hash : std::hash<std::string_view> {
        using is_transparent = void;
    };

    std::unordered_map<std::string, Index, Hash, std::equal_to<>> codes_;
    std::vector<std::string> spellings_;
    std::vector<Index> counts_;
    bool overflowed_ = false;
};

/// A clause for a column that has overflowed.
std::string too_many_values();

/// The index in `known` of each of `found`, or -1. A word that is not there matches the only one that is another
/// spelling of it, or failing that the same number, as spreadsheets write 07 as 7.
std::vector<Index> translation(std::span<const std::string> found, std::span<const std::string> known);

/// Replaces each code in a column by its entry in `indices`. Missing cells stay.
void renumber(MutableMatrixView codes, std::span<const Index> indices);

}  // namespace mercer::io
