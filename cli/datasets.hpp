#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/communicator.hpp"
#include "io/table/frame.hpp"
#include "mercer/table.hpp"

namespace mercer::cli {

/// Encodes rows as `options.like` says. A LIBSVM file may be wider than the training file, which only a model that
/// allows sparse rows can measure. For any other, the further features are left out with a warning.
Table tabulate_for_model(io::Frame& frame, const ReadOptions& options, const Communicator& ranks = {});

/// Reads a file to score a model on, as `options.like` says. If the target is needed, rows without one are dropped.
Table read_test_table(const std::string& path, ReadOptions options, bool needs_target);

/// The query of each row of all the ranks, or none.
std::vector<std::int64_t> all_queries(const std::string& source, std::span<const std::int64_t> own, Index own_rows);

/// Removes a random `share` of the rows from `frame`, or of its queries if it has them, and returns those rows. The
/// choice and the result span all the ranks.
io::Frame hold_out(io::Frame& frame, double share, std::uint64_t seed);

/// Hints at --normalize if the ranges of the features differ a hundredfold.
void warn_of_uneven_scales(const Table& table);

}  // namespace mercer::cli
