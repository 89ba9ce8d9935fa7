#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/table/frame.hpp"

namespace mercer::cli {

using TextColumn = io::KeptColumn;

/// Each number in the fewest digits that read back as itself, in the precision of `values`.
std::vector<TextColumn> number_columns(std::span<const std::string> names, MatrixView values);

/// A header and the rows, quoted as RFC 4180 says. Text that a spreadsheet would run as a formula gets a leading
/// apostrophe, which spreadsheets take to mean text.
std::string to_csv(std::span<const TextColumn> columns, bool with_header = true);

}  // namespace mercer::cli
