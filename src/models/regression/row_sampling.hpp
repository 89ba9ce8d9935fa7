#pragma once

#include <span>
#include <vector>

#include "core/communicator.hpp"
#include "core/random.hpp"

// Random rows, of which each rank has some. Without weights, each row has the weight 1.

namespace mercer {

/// This rank's part, ascending, of `count` distinct rows that have weight, or of them all if there are fewer. With the
/// same bits on every rank, the choice does not depend on how the rows are divided.
std::vector<Index> distinct_rows(const Communicator& ranks, Index rows, std::span<const double> weights, Index count,
                                 RandomBits& bits);

struct RowSample {
    std::vector<Index> rows;
    std::vector<double> weights;
};

/// This rank's part of about `count` rows, whose weighted sums are unbiased estimates of those over all the rows: one
/// row from each equal stratum of the total weight. The ascending rows `certain` are always taken.
RowSample stratified_sample(const Communicator& ranks, Index rows, std::span<const double> weights, Index count,
                            std::span<const Index> certain, RandomBits& bits);

}  // namespace mercer
