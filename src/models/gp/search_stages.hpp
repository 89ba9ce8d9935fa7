#pragma once

#include "core/random.hpp"
#include "models/gp/likelihood.hpp"

namespace mercer {

/// A stand-in for the likelihood of all the rows: the sum of those of some sets of them.
struct SearchStage {
    Observations rows;     ///< All of them, or a random part.
    Index block_rows = 0;  ///< If positive, all the rows count too, in compact blocks of at most this many.

    /// Blocks are compact in the length scales of `covariance`.
    std::vector<Observations> parts(const Observations& all, const Covariance& covariance) const;
};

/// From the cheapest to the likelihood itself. A random sixteenth or quarter of the rows costs next to nothing, but
/// misses what lies between near neighbours. Where the whole takes long, blocks therefore follow (a composite
/// likelihood), beside random rows for what lies beyond a block.
std::vector<SearchStage> search_stages(const Observations& data, const Covariance& start, LinearSolver solver,
                                       RandomBits& bits);

}  // namespace mercer
