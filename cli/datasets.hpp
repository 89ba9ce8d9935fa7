#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "mercer/table.hpp"

namespace mercer::cli {

/// Reads a file to score a model on: as `options.like` says, with a target, and without the rows that lack one.
Table read_test_table(const std::string& path, const ReadOptions& options);

/// Reads a file as training rows and a random `share` of test rows. Only the first decide the encoding.
std::pair<Table, Table> read_with_holdout(const std::string& path, const ReadOptions& options, double share,
                                          std::uint64_t seed);

/// Hints at --normalize if the ranges of the features differ a hundredfold.
void warn_of_uneven_scales(const Table& table);

}  // namespace mercer::cli
