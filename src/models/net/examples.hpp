#pragma once

#include <span>
#include <vector>

#include "core/communicator.hpp"
#include "mercer/network.hpp"
#include "mercer/samples.hpp"
#include "models/net/numpy_random.hpp"
#include "ops/device/backend.hpp"
#include "ops/net/net_ops.hpp"

namespace mercer {

/// What a net should answer for each of this rank's rows.
struct NetTargets {
    MatrixView values;            ///< On the host. For a softmax, one column with the index of the class.
    std::vector<double> weights;  ///< Empty if all are 1.
    Head head;
    bool classifies = false;
};

/// This rank's rows, split for early stopping and weighed.
struct Examples {
    Samples x;
    Matrix labels;  ///< On the host, as `score_row` takes them. The training rows' weights have the mean 1.
    std::vector<Index> training;
    std::vector<Index> held;
    // Of the training rows of all ranks.
    Index total_rows = 0;
    double mean_weight = 1;
    std::vector<double> target_means = {};
    std::vector<double> target_variances = {};

    /// Where the outputs should start: at the mean of a target that lies many deviations from 0, and otherwise at 0.
    std::vector<double> target_offsets() const;
    /// Σ (y - offset)² over the targets of an average row.
    double mean_square_target() const;
};

Examples make_examples(const Communicator& ranks, const Samples& x, const NetTargets& targets, DType dtype,
                       const NetOptions& options, NumpyRandom& random);

/// For contiguous rows on the device, of which the first has the index `first` in X.
void require_finite_features(const Backend& backend, MatrixView rows, Index first);
/// It checks the layout too.
void require_finite_features(const SparseView& x);

}  // namespace mercer
