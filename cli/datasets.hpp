#pragma once

#include <cstdint>
#include <string>

#include "io/frame.hpp"
#include "mercer/table.hpp"

namespace mercer::cli {

/// Reads a file to score a model on, as `options.like` says. If the target is needed, rows without one are dropped.
Table read_test_table(const std::string& path, ReadOptions options, bool needs_target);

/// Removes a random `share` of the rows from `frame`, and returns them. The choice and the result span all the ranks.
io::Frame hold_out(io::Frame& frame, double share, std::uint64_t seed);

/// Hints at --normalize if the ranges of the features differ a hundredfold.
void warn_of_uneven_scales(const Table& table);

}  // namespace mercer::cli
