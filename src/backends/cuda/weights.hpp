#pragma once

#include <memory>

#include "backends/cuda/pairs.hpp"

namespace mercer::cuda {

/// Up to `columns_at_once` weight columns in the order that the sum outputs read, times their sources' factors.
/// Each column is divided by a power of two near its largest entry, so that the factors cannot push it out of range.
struct PackedWeights {
    std::shared_ptr<void> values;
    std::shared_ptr<unsigned long long> largest;  ///< Per column, the bits of the largest magnitude.
};

PackedWeights pack_weights(const Card& card, const PairJob& job, MatrixView weights, const void* source_factors);

/// out += the job's partial sums, added in order, with the targets' factors and the columns' scales put back.
void add_partials(const PairJob& job, const PackedWeights& weights, MutableMatrixView out);

}  // namespace mercer::cuda
