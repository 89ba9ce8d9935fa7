#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "report.hpp"
#include "sum_inputs.hpp"

// The output of a command that writes a row for each target: a file, or - for standard output.

namespace mercer::cli {

/// Before any work. `contents` names what is written, such as "sums".
void check_target_output(const std::string& output, const SumFiles& files, bool json, std::string_view contents);

/// Writes the columns and the kept ones as CSV. A file comes with a report, which `complete` finishes.
void write_target_output(const std::string& output, std::vector<TextColumn> columns, const SumInputs& inputs, bool json,
                         const std::function<void(Report&)>& complete);

}  // namespace mercer::cli
