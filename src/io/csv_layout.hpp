#pragma once

#include <string>
#include <string_view>

#include "io/column_plan.hpp"
#include "mercer/table.hpp"

namespace mercer::io {

struct CsvLayout {
    char separator = ',';
    Index first_line = 0;  ///< Of the header, or else of the first row.
    FileColumns columns;
    /// Whether the header leaves the first column unnamed, as pandas and R do for their row numbers.
    bool has_row_names = false;
};

/// Finds the separator and the header from the first rows. Throws `FormatError` where two readings are possible.
CsvLayout detect_layout(std::string_view text, const std::string& source, const ReadOptions& options);

}  // namespace mercer::io
