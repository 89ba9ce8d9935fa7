#pragma once

#include <vector>

#include "ops/device/vectors.hpp"
#include "ops/linear/column_matrix.hpp"

namespace mercer {

/// Of one problem's term F at its points z, where a holds the derivatives of the smoothed term.
struct TermSums {
    double value;
    double support;  ///< The conjugate F*(θ a) is θ × support + θ² × squares.
    double squares;
    double slack;   ///< The Fenchel-Young gap F(z) + F*(a) - a·z, which the smoothing adds to the duality gap.
    double curved;  ///< How many points have any curvature.
    double shift;   ///< Σ (a - multiplier)² / 2σ: what an update of the multipliers gains in the dual.
};

/// A loss or a penalty with its points, which start at 0, and the multipliers of the augmented Lagrangian that smooths
/// it. A squared term needs no smoothing, and starts with σ = ∞.
class SmoothedTerm {
public:
    /// `vectors` says whether the ranks share the points. `sigma` is the first σ of a term that is not squared.
    SmoothedTerm(const Vectors& vectors, const tasks::IntervalTerm& term, double sigma, Index count, Index problems);

    const ColumnMatrix& points() const { return points_; }
    /// As of the last `measure`, and 0 for the problems that it left out.
    const ColumnMatrix& derivatives() const { return derivatives_; }
    const ColumnMatrix& curvatures() const { return curvatures_; }
    double sigma(Index k) const { return term_.sigmas[k]; }

    std::vector<TermSums> measure(Problems live) const;
    /// By t, at z + t × direction.
    std::vector<Derivatives> differentiate_along(MatrixView direction, const PerProblem& steps, Problems live) const;
    void move(MatrixView direction, const PerProblem& steps) const;

    void update_multipliers(Problems which) const;
    /// The same for an L1 penalty, whose points within the smoothed kink also become exactly 0.
    void snap_to_kink(Problems which) const;
    /// Multiplies σ, up to a limit at which the smoothing is as small as rounding.
    void sharpen(Problems which, double factor);
    void soften(Index k, double sigma);

private:
    tasks::IntervalTerm for_problems(Problems live) const;
    MutableMatrixView partials(Index sums) const;

    Vectors vectors_;
    tasks::IntervalTerm term_;
    double largest_sigma_;
    ColumnMatrix points_;
    ColumnMatrix derivatives_;
    ColumnMatrix curvatures_;
    ColumnMatrix multipliers_;
    DeviceArray<double> partials_;
};

}  // namespace mercer
