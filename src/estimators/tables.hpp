#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/table/frame.hpp"
#include "mercer/evaluation.hpp"

// The tables that an estimator is trained and tested on. What takes a context spans all its ranks.

namespace mercer::estimators {

/// Reads a file to score a model on, as `options.like` says. If the target is needed, rows without one are dropped.
Table read_test_table(const std::string& path, ReadOptions options, Task task);

/// Removes a random `fraction` of the rows from `frame`, or of its queries if it has them, and returns those rows.
io::Frame hold_out(const Context& context, io::Frame& frame, double fraction, std::uint64_t seed);

/// Throws for a target that the task cannot learn from, or that leaves `test` without a score.
/// It returns the doubts about the target, and about features whose ranges differ a hundredfold.
std::vector<Warning> check_tables(const Context& context, const KindInfo& kind, const Parameters& parameters,
                                  const Scoring& scoring, const Table& training, const std::optional<Table>& test);

std::optional<Index> first_constant_feature(const Context& context, MatrixView x);
/// Names the first feature that has no spread, and so no Sheather-Jones bandwidth.
void refuse_constant_features(const Context& context, MatrixView x, const Encoding& encoding);

/// The same table with the features and targets of all the ranks.
Table with_all_rows(const Context& context, Table table);

/// Throws `FormatError` for a model of several targets.
void require_one_target(const Estimator& estimator);

/// How the program scales features where `--normalize` is not given. A search goes by the first point of its `grid`.
Normalize first_try_normalize(const KindInfo& kind, Parameters parameters, const Record& grid);

}  // namespace mercer::estimators
