#pragma once

#include <cmath>

#include "core/numeric.hpp"
#include "math/portable.hpp"

namespace mercer {

struct Derivatives {
    double first;
    double second;
};

/// f(z) is the distance from z to an interval, or its square. [1, ∞) gives the hinge loss, [y - ε, y + ε] the
/// ε-insensitive loss, and [0, 0] the L1 and L2 penalties.
struct IntervalLoss {
    double low;
    double high;
    bool is_squared;

    MERCER_PORTABLE static double clipped(double z, double least, double most) {
        const double raised = z > least ? z : least;
        return raised < most ? raised : most;
    }

    MERCER_PORTABLE bool surrounds(double z) const { return (z - low < high - z ? z - low : high - z) > 0; }
    /// The signed distance.
    MERCER_PORTABLE double excess(double z) const { return z - clipped(z, low, high); }

    MERCER_PORTABLE double value(double z) const {
        const double e = excess(z);
        return is_squared ? e * e : std::abs(e);
    }

    /// Of the augmented Lagrangian min_u f(u) + m (z - u) + σ (z - u)² / 2. Its first derivative is the next multiplier
    /// m. For the distance it is Huber's function. For the square, σ may be infinite, which gives f itself.
    MERCER_PORTABLE Derivatives smoothed(double z, double multiplier, double sigma) const {
        const bool is_exact = sigma == infinity;
        const double shifted = is_exact ? z : z + multiplier / sigma;
        const double stiffness = is_exact ? 2 : is_squared ? 2 / (1 + 2 / sigma) : sigma;
        const double slope = stiffness * excess(shifted);
        const double curvature = stiffness * static_cast<double>(!surrounds(shifted));
        if (is_squared) return {slope, curvature};
        return {clipped(slope, -1, 1), std::abs(slope) < 1 ? curvature : 0};
    }

    /// max a z over the interval, for a derivative a. The conjugate f*(a) is this, plus a² / 4 if f is squared.
    MERCER_PORTABLE double support(double a) const { return a * (a > 0 ? high : a < 0 ? low : 0); }
};

}  // namespace mercer
