#pragma once

#include <memory>

#include "math/kernel_profile.hpp"
#include "math/ranking_rules.hpp"

namespace mercer {

class Backend;
class RowBlock;
class Samples;

/// Loops over pairs or rows that give a loss its gradient. Everything is float64 and on the device.
class LossOps {
public:
    virtual ~LossOps() = default;

    /// For a profile with a tail of s = |a_i - b_j|²: sets derivatives(i, j) to weights(i, j) times the profile's
    /// derivative, and returns Σ weights(i, j) k(a_i, b_j). `b` has contiguous columns, and the two blocks contiguous
    /// rows.
    virtual double weigh_by_derivatives(const Profile& profile, MatrixView a, MatrixView b, MatrixView weights,
                                        MutableMatrixView derivatives) const = 0;

    /// For each i in `rows`: losses[i] is the loss of its pairs with lower partners, and derivatives[i] the derivative
    /// of the loss of all pairs by scores[i]. A row has at most `PairLoss::longest_run` partners.
    virtual void rank_losses(const double* scores, const RankedPartners* partners, Range rows, double* losses,
                             double* derivatives) const = 0;

    /// The products with some rows of a linear model. Unless a back end has loops of its own, they run as tasks.
    virtual std::unique_ptr<const RowBlock> row_block(const Backend& backend, const Samples& x, double bias) const;
};

}  // namespace mercer
