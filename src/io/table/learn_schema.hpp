#pragma once

#include "core/communicator.hpp"
#include "io/table/frame.hpp"
#include "io/table/schema.hpp"
#include "mercer/table.hpp"

// Both go by the rows of all the ranks.

namespace mercer::io {

/// The schema of a training frame: the categories and labels that its rows use, their means, and their scaling.
Schema learn_schema(const Frame& frame, const ReadOptions& options, const Communicator& ranks);

/// Scales a numeric target to mean 0 and deviation 1, and records that in the table's encoding.
void standardize_target(Table& table, const Communicator& ranks);

}  // namespace mercer::io
