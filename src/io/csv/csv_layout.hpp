#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/csv/csv_records.hpp"
#include "io/table/column_plan.hpp"
#include "io/text/text_stream.hpp"
#include "mercer/table.hpp"

namespace mercer::io {

/// What an ARFF header says of a column.
struct Attribute {
    enum class Type : std::uint8_t { numeric, date, string, nominal, nominal_integers };

    Type type = Type::numeric;
    std::string date_format = {};
};

struct CsvLayout {
    Dialect dialect;
    Index first_line = 0;  ///< Of the header, or else of the first row.
    Index data_line = 0;   ///< No row of data starts before it.
    FileColumns columns;
    /// Whether the header leaves the first column unnamed, as pandas and R do for their row numbers.
    bool has_row_names = false;
    bool has_padded_notes = false;           ///< Whether words padded with separators cannot be a row.
    std::vector<Attribute> attributes = {};  ///< For each column of ARFF.
    std::vector<std::string> warnings = {};
};

/// Finds the separator and the header from the first window. Throws `FormatError` where two readings are possible.
CsvLayout detect_layout(const TextStream& stream, const ReadOptions& options);

/// Reads up to the @data line.
CsvLayout read_arff_header(TextStream& stream);

/// The end of a file, cut into its rows and any notes below them.
std::pair<std::string_view, std::string_view> split_footer(std::string_view text, const CsvLayout& layout);

/// An unnamed column takes its number, and a repeated name a suffix as in pandas: a, a.1, a.2.
std::vector<std::string> column_names(const std::vector<std::string>& header);

}  // namespace mercer::io
