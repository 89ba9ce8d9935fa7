#pragma once

#include <vector>

#include "io/table/schema.hpp"

namespace mercer::cli {

/// One feature of some rows as the file has it, before --normalize.
std::vector<double> in_file_units(const io::Schema& schema, MatrixView rows, Index feature);

/// One length for all the features, or one for each, as the file would measure it.
std::vector<double> lengths_in_file_units(const io::Schema& schema, std::vector<double> lengths);

/// What --normalize multiplied a feature by.
double scaling_factor(const io::Schema& schema, Index feature);

}  // namespace mercer::cli
