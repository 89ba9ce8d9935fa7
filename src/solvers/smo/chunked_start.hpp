#pragma once

#include <functional>
#include <span>
#include <vector>

#include "solvers/smo/dual_part.hpp"

// Chunked training, as a start for the exact solver. The rows of a problem form a pool, which is dealt into chunks
// with the sides in proportion. The ranks take the chunks in turn and solve them apart. The support vectors and a
// fraction of the other rows are the next pool, until it fits one chunk or stops shrinking.
//
// Each chunk starts from its rows' coefficients and holds their sums, so the whole stays feasible throughout.

namespace mercer {

struct ChunkRule {
    Index size = 0;   ///< The most rows in a chunk.
    double keep = 0;  ///< The fraction of the rows without a coefficient that stay in the pool.
};

/// A feasible β, for this rank's variables.
struct DualStart {
    std::vector<double> coefficients;
    Index steps = 0;  ///< That it took, on all the ranks.
};

/// One for each of the `chosen` problems.
std::vector<DualStart> chunked_starts(const ShardedSource& source, const DualProblems& problems,
                                      std::span<const Index> chosen, const DualOptions& options, const ChunkRule& rule);

}  // namespace mercer
