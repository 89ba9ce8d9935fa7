#pragma once

#include <memory>

#include "backends/cuda/pairs/pairs.hpp"

namespace mercer::cuda {

/// A job's weight columns in the order that the sum outputs read, times their sources' factors.
/// Each column is divided by a power of two near its largest entry, so that the factors cannot push it out of range.
struct PackedWeights {
    std::shared_ptr<void> values;
    std::shared_ptr<unsigned long long> largest;  ///< Per column, the bits of the largest magnitude.
};

PackedWeights pack_weights(const Gpu& gpu, const PairJob& job, MatrixView weights, const void* factors);

/// The same for a log-sum, from one column of logarithms, less their `log_weight_shift`. For `Output::log_sum` the
/// values stay logarithms, to base 2. `largest` is for `add_log_partials` alone.
PackedWeights pack_log_weights(const Gpu& gpu, const PairJob& job, MatrixView log_weights, const void* factors);

/// Whether what float16's range cost a wide job is far below the norm of each column of its sums. Waits for the job.
bool underflow_is_harmless(const Gpu& gpu, const PairJob& job, const PackedWeights& weights);

/// out += the job's partial sums, added in order, with the factors and the columns' scales put back.
/// With `swap_columns`, each column of `out` takes its neighbour's sums.
void add_partials(const PairJob& job, const PackedWeights& weights, MutableMatrixView out, bool swap_columns = false);
/// The same for an `out` that holds logarithms.
void add_log_partials(const PairJob& job, const PackedWeights& weights, MutableMatrixView out);
/// out += the sources' sums of a mutual job, whose targets had these weights.
void add_source_sums(const PairJob& job, const PackedWeights& target_weights, MutableMatrixView out);

}  // namespace mercer::cuda
