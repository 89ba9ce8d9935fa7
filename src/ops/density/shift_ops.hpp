#pragma once

#include "core/numeric.hpp"
#include "math/pixel_rules.hpp"

namespace mercer {

/// What mean shift needs beside kernel sums. Views and pointers are on the device.
class ShiftOps {
public:
    virtual ~ShiftOps() = default;

    /// Moves climber active[j] by row j of `sums`. Lists those that go on in `still_active`, in the same order, and
    /// returns their number.
    virtual Index advance(const Climbers& climbers, const Index* active, MatrixView sums,
                          Index* still_active) const = 0;

    /// distances[r] = the distance from point rows.first + r to the point that has `rank` nearer ones, itself
    /// included. The points are float64, and each column is contiguous.
    virtual void ranked_distances(MatrixView points, Range rows, Index rank, double* distances) const = 0;

    /// modes[p] = where pixel pixels.first + p comes to rest. Its neighbours are a window, and need no search.
    virtual void find_modes(const LuvImage& image, const PixelWindow& window, Range pixels, PixelMode* modes) const = 0;
};

}  // namespace mercer
