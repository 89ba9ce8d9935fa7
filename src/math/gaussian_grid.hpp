#pragma once

#include <array>
#include <cmath>

#include "math/portable.hpp"
#include "mercer/matrix.hpp"

// A Gaussian is the convolution of two narrower ones, here called bumps. Along each axis, in length scales,
//
//     exp(-(x - y)²/2) = √(2/π) ∫ exp(-(x - z)²) exp(-(z - y)²) dz.
//
// With the integral taken over the nodes z of a grid, sources spread their bumps and targets collect theirs. This is a
// fast Gauss transform by Gaussian gridding, as in Greengard and Lee's non-uniform FFT.

namespace mercer {

/// The nodes first, ..., end - 1 of one axis.
struct Window {
    int first = 0;
    int end = 0;

    MERCER_PORTABLE int size() const { return end - first; }
};

/// Positions along an axis count nodes. By default it is an axis that the points lack, with all of them on one node.
struct GridAxis {
    Index column = -1;
    int nodes = 1;
    int width = 1;      ///< Of a window, before it is clipped to the grid.
    double anchor = 0;  ///< The coordinate that lies half a window from node 0.
    double nodes_per_unit = 0;

    MERCER_PORTABLE double position(const MatrixView& points, Index row) const {
        return column < 0 ? 0 : (points(row, column) - anchor) * nodes_per_unit + 0.5 * width;
    }

    /// Holds every node that is nearer than half a width.
    MERCER_PORTABLE Window window(double at) const {
        const double first = std::ceil(at - 0.5 * width);
        return {clipped(first), clipped(first + width)};
    }

private:
    MERCER_PORTABLE int clipped(double node) const {
        if (node >= nodes) return nodes;
        return node > 0 ? static_cast<int>(node) : 0;
    }
};

/// A bump's values at one node after another, for two products each.
struct BumpWalk {
    double value;
    double ratio;
    double ratio_of_ratios;

    MERCER_PORTABLE double next() {
        const double current = value;
        value *= ratio;
        ratio *= ratio_of_ratios;
        return current;
    }
};

/// Three axes, of which the last runs along a row of nodes in memory.
struct GaussianGrid {
    static constexpr int most_width = 28;
    /// Unused places after each row, so that vectors may run over its end.
    static constexpr int row_padding = 3;

    std::array<GridAxis, 3> axes = {};
    double squared_spacing = 0;  ///< In length scales.

    MERCER_PORTABLE Index row_stride() const { return axes[2].nodes + row_padding; }
    MERCER_PORTABLE Index row_start(int plane, int row) const {
        return (Index{plane} * axes[1].nodes + row) * row_stride();
    }
    MERCER_PORTABLE Index places() const { return row_start(axes[0].nodes, 0); }

    MERCER_PORTABLE double bump(double position, int node) const {
        return std::exp(-squared_spacing * (node - position) * (node - position));
    }
    /// Starts at `node`, which must lie in the position's window.
    MERCER_PORTABLE BumpWalk walk(double position, int node) const {
        return {bump(position, node), std::exp(-squared_spacing * (2 * (node - position) + 1)),
                std::exp(-2 * squared_spacing)};
    }
};

}  // namespace mercer
