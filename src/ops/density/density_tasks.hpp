#pragma once

#include <numbers>

#include "math/kernel_profile.hpp"
#include "math/pixel_rules.hpp"
#include "ops/device/matrix_tasks.hpp"

namespace mercer::tasks {

/// logs[j] = log Σ_{i ≠ j} weights[i] k(points_i, points_j), without underflow, for a decaying profile of the squared
/// metric. The points are float64. This is slower than a kernel sum, so it suits a few points.
struct LeaveOneOut {
    Profile profile;
    MatrixView points;
    const double* weights;
    double* logs;

    MERCER_PORTABLE Shape shape() const { return {points.rows(), 1, points.rows() * (points.cols() + 16)}; }
    MERCER_PORTABLE double log_sum(Index j, Index /*col*/, Index first, Index step) const {
        return with_decaying_profile<double>(profile, [&](auto phi) {
            // The sum is total × 2^shift, where the shift is the largest exponent so far.
            constexpr bool tailed = has_tail(decltype(phi)::shape);
            double total = 0;
            double shift = tailed ? -1e300 : 0;
            for (Index i = first; i < points.rows(); i += step) {
                if (i == j) continue;
                const double s = squared_distance(points, j, points, i);
                const double exponent = tailed ? phi.exponent(s) : 0;
                if (exponent > shift) {
                    total *= fast_exp2(shift - exponent);
                    shift = exponent;
                }
                total += weights[i] * (tailed ? phi.factor(exponent) * fast_exp2(exponent - shift) : phi.value(s));
            }
            return std::log(total) + std::numbers::ln2 * shift;
        });
    }
    MERCER_PORTABLE void store(Index j, Index /*col*/, double sum) const { logs[j] = sum; }
};

/// neighbours[j] = the first of the nearest centres to point j. Both views are float64.
struct NearestCentres {
    struct Neighbour {
        Index row = 0;
        double squared_distance = infinity;
    };

    MatrixView points;
    MatrixView centres;
    Neighbour* neighbours;

    MERCER_PORTABLE Shape shape() const { return {points.rows(), 1, centres.rows() * centres.cols()}; }
    MERCER_PORTABLE void operator()(Index j, Index /*col*/) const {
        Neighbour best;
        for (Index c = 0; c < centres.rows(); ++c) {
            const double distance = squared_distance(points, j, centres, c);
            if (distance < best.squared_distance) best = {c, distance};
        }
        neighbours[j] = best;
    }
};

/// Fills the image from pixel `first` on. A row of `pixels` is sRGB from 0 to `white`.
struct ToLuv {
    MatrixView pixels;
    double white;
    LuvImage image;
    Index first;

    MERCER_PORTABLE Shape shape() const { return {pixels.rows(), 1, 128}; }
    MERCER_PORTABLE void operator()(Index p, Index /*col*/) const {
        const auto fraction = [&](Index channel) { return static_cast<float>(pixels(p, channel) / white); };
        const Luv colour = luv_of({fraction(0), fraction(1), fraction(2)});
        image.l[first + p] = colour.l;
        image.u[first + p] = colour.u;
        image.v[first + p] = colour.v;
    }
};

/// Row p of `pixels` = the colour of modes[p].
struct ToRgb {
    const PixelMode* modes;
    double white;
    MutableMatrixView pixels;

    MERCER_PORTABLE Shape shape() const { return {pixels.rows(), 1, 128}; }
    MERCER_PORTABLE void operator()(Index p, Index /*col*/) const {
        const Rgb rgb = rgb_of(modes[p].colour);
        for (int channel = 0; channel < 3; ++channel) set_element(pixels, p, channel, white * rgb[channel]);
    }
};

}  // namespace mercer::tasks
