#pragma once

#include "io/frame.hpp"
#include "io/schema.hpp"
#include "mercer/table.hpp"

namespace mercer::io {

/// The schema of a training frame: the categories and labels that its rows use, their means, and their scaling.
Schema learn_schema(const Frame& frame, Normalize normalize);

/// Scales a numeric target to mean 0 and deviation 1, and records that in the table's encoding.
void standardize_target(Table& table);

}  // namespace mercer::io
