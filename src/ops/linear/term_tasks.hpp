#pragma once

#include <array>
#include <cstdint>

#include "core/numeric.hpp"
#include "math/interval_loss.hpp"
#include "ops/device/matrix_tasks.hpp"

// The tasks of a sum Σ_i weight_i f_i(z_i) of interval losses: a linear model's loss over its rows, or its penalty over
// its weights. Each column of a view belongs to one problem, and all views are float64.

namespace mercer::tasks {

inline constexpr Index most_problems = CombineColumns::most_columns;
using PerProblem = std::array<double, most_problems>;

struct IntervalTerm {
    MutableMatrixView points = {};  ///< z.
    bool is_squared = true;
    double factor = 1;  ///< Of every weight.

    /// The centres of the intervals, or 0 if null. If `first_class` is not negative they are numbers of classes, and
    /// column k sets class first_class + k against the rest.
    const double* targets = nullptr;
    double epsilon = 0;
    Index first_class = -1;
    const double* weights = nullptr;           ///< 1 if null.
    const double* positive_weights = nullptr;  ///< In their place, where a row's own class stands against the rest.

    // The augmented Lagrangian has σ = sigmas[k] × sigma_scales(i, k), or sigmas[k] alone. Without multipliers σ is ∞.
    MutableMatrixView multipliers = {};
    MatrixView sigma_scales = {};
    PerProblem sigmas = {};
    /// For an L1 penalty, which is flat away from its kink. There its stored curvature is this fraction of that of the
    /// parabola that touches it from above, so that the Hessian is not singular.
    double damping = 0;

    /// Bit k is set if column k takes part. The others have no weight.
    std::uint64_t live = 0;

    struct Element {
        IntervalLoss loss;
        double weight;
        double multiplier;
        double sigma;

        MERCER_PORTABLE Derivatives at(double z) const { return loss.smoothed(z, multiplier, sigma); }
    };

    MERCER_PORTABLE bool is_live(Index k) const { return (live >> k & 1) != 0; }

    MERCER_PORTABLE Element element(Index i, Index k) const {
        const double target = targets == nullptr ? 0 : targets[i];
        Element e{{target - epsilon, target + epsilon, is_squared}, factor, 0, infinity};
        const bool is_positive = first_class >= 0 && target == static_cast<double>(first_class + k);
        if (first_class >= 0) {
            e.loss.low = is_positive ? 1 : -infinity;
            e.loss.high = is_positive ? infinity : -1;
        }
        if (weights != nullptr) e.weight *= (is_positive ? positive_weights : weights)[i];
        if (!multipliers.empty()) {
            e.multiplier = multipliers.at<double>(i, k);
            e.sigma = sigmas[k] * (sigma_scales.empty() ? 1 : sigma_scales.at<double>(i, k));
        }
        return e;
    }

    /// A task that sums gives each run of rows one row of partial sums, in which a column of z has several places.
    static constexpr Index rows_per_run = 16;
    MERCER_PORTABLE Shape runs() const {
        return {divide_up(points.rows(), rows_per_run), points.cols(), 8 * rows_per_run};
    }
    MERCER_PORTABLE Range rows_of(Index run) const { return piece_at(run * rows_per_run, rows_per_run, points.rows()); }
};

/// Stores the weighted derivatives a of the smoothed term, and sums its values, the two parts of its conjugate at a,
/// a·z, the points that have a curvature, and (a - multiplier)² / 2σ.
struct MeasureTerm {
    static constexpr Index sums = 6;

    IntervalTerm term;
    MutableMatrixView derivatives;
    MutableMatrixView curvatures;
    MutableMatrixView partials;

    MERCER_PORTABLE Shape shape() const { return term.runs(); }
    MERCER_PORTABLE void operator()(Index run, Index k) const {
        double value = 0;
        double support = 0;
        double squares = 0;
        double pairing = 0;
        double curved = 0;
        double shift = 0;
        const Range rows = term.rows_of(run);
        for (Index i = rows.first; i < rows.end(); ++i) {
            const IntervalTerm::Element e = term.element(i, k);
            const double weight = term.is_live(k) ? e.weight : 0;
            const double z = term.points.at<double>(i, k);
            const Derivatives f = e.at(z);
            derivatives.at<double>(i, k) = weight * f.first;
            const bool is_damped = term.damping > 0 && f.second == 0;
            curvatures.at<double>(i, k) =
                weight * (is_damped ? term.damping / std::abs(z + e.multiplier / e.sigma) : f.second);
            value += weight * e.loss.value(z);
            support += weight * e.loss.support(f.first);
            squares += weight * f.first * f.first;
            pairing += weight * f.first * z;
            curved += static_cast<double>(weight * f.second > 0);
            if (e.sigma < infinity) shift += weight * (f.first - e.multiplier) * (f.first - e.multiplier) / e.sigma;
        }
        partials.at<double>(run, sums * k) = value;
        partials.at<double>(run, sums * k + 1) = support;
        partials.at<double>(run, sums * k + 2) = term.is_squared ? squares / 4 : 0;
        partials.at<double>(run, sums * k + 3) = pairing;
        partials.at<double>(run, sums * k + 4) = curved;
        partials.at<double>(run, sums * k + 5) = shift / 2;
    }
};

/// The first two derivatives by t of the smoothed term at z + t × direction, for t = steps[k].
struct DifferentiateAlong {
    static constexpr Index sums = 2;

    IntervalTerm term;
    MatrixView direction;
    PerProblem steps;
    MutableMatrixView partials;

    MERCER_PORTABLE Shape shape() const { return term.runs(); }
    MERCER_PORTABLE void operator()(Index run, Index k) const {
        Derivatives total{0, 0};
        const Range rows = term.is_live(k) ? term.rows_of(run) : Range();
        for (Index i = rows.first; i < rows.end(); ++i) {
            const IntervalTerm::Element e = term.element(i, k);
            const double move = direction.at<double>(i, k);
            const Derivatives f = e.at(term.points.at<double>(i, k) + steps[k] * move);
            total.first += e.weight * move * f.first;
            total.second += e.weight * move * move * f.second;
        }
        partials.at<double>(run, sums * k) = total.first;
        partials.at<double>(run, sums * k + 1) = total.second;
    }
};

/// The step of the method of multipliers, in the live columns.
struct UpdateMultipliers {
    IntervalTerm term;
    bool snaps;  ///< For an L1 penalty: also sets the points within the smoothed kink to exactly 0.

    MERCER_PORTABLE Shape shape() const { return {term.points.rows(), term.points.cols(), 8}; }
    MERCER_PORTABLE void operator()(Index i, Index k) const {
        if (!term.is_live(k)) return;
        const Derivatives f = term.element(i, k).at(term.points.at<double>(i, k));
        term.multipliers.at<double>(i, k) = f.first;
        if (snaps && f.second > 0) term.points.at<double>(i, k) = 0;
    }
};

}  // namespace mercer::tasks
