#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/table/schema.hpp"
#include "mercer/table.hpp"

namespace mercer::io {

/// The columns that a file offers.
struct FileColumns {
    std::string source;
    std::vector<std::string> names;
    bool named = false;        ///< Whether the names came from a header.
    bool holds_target = true;  ///< False where the format keeps the target apart from the columns.
    bool holds_text = true;

    /// Features that are known only by their numbers, from `first`.
    static FileColumns numbered(std::string source, Index count, Index first);

    /// The column with this name, or else this number from 1. Throws `InvalidArgument` with the nearest name.
    Index find(std::string_view name_or_number) const;
};

/// Throws `FormatError` if a dense table has more columns than the limit.
void require_few_columns(const std::string& source, double count);

/// Which of a file's columns to read, and as what.
struct ColumnPlan {
    Schema schema;                ///< Without categories or labels, which the reader finds.
    std::vector<Index> features;  ///< The file's column for each of `schema.columns`.
    std::optional<Index> target;
    bool is_target_guessed = false;  ///< Whether it is only the column to spare, in a file without names.
    std::vector<std::string> warnings;
};

/// Follows the user's choice of columns or, with `options.like`, finds the model's columns in the file.
ColumnPlan plan_columns(const FileColumns& file, const ReadOptions& options);

}  // namespace mercer::io
