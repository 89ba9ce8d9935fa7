#pragma once

#include <algorithm>
#include <cmath>

#include "math/colour.hpp"
#include "math/shift_rules.hpp"

namespace mercer {

/// One plane for each channel, row after row.
struct LuvImage {
    /// A vector may be loaded from the last pixel, so this many finite values follow each plane.
    static constexpr Index padding = 16;

    int height = 0;
    int width = 0;
    float* l = nullptr;
    float* u = nullptr;
    float* v = nullptr;

    MERCER_PORTABLE Luv operator[](Index pixel) const { return {l[pixel], u[pixel], v[pixel]}; }
};

/// The radii of the two flat kernels: in pixels, and in L*u*v*.
struct PixelWindow {
    float spatial = 0;
    float colour = 0;
};

/// Where a pixel has got to. The place counts from the pixel itself, so it is as precise anywhere in the image.
struct PixelMode {
    float down = 0;
    float right = 0;
    Luv colour;
};

/// The rows or columns, counted from a pixel's own, that a window can reach.
struct PixelSpan {
    int first;
    int last;

    MERCER_PORTABLE PixelSpan(float centre, float radius, int origin, int size)
        : first(static_cast<int>(std::max(std::ceil(centre - radius), static_cast<float>(-origin)))),
          last(static_cast<int>(std::min(std::floor(centre + radius), static_cast<float>(size - 1 - origin)))) {}
};

/// The pixels within both radii of a mode: their number, and the sum of their differences from it.
struct WindowSum {
    float count = 0;
    PixelMode differences;
};

/// A product of flat kernels can leave a pixel going round in a cycle, so its steps have a cap.
inline constexpr int most_pixel_steps = 100;

/// Shifts one pixel to its mode. `sum_window(mode, rows, columns)` gives the `WindowSum` over those spans.
MERCER_EITHER_SIDE
template <class SumWindow>
MERCER_PORTABLE PixelMode climb_from(const LuvImage& image, const PixelWindow& window, Index pixel,
                                     const SumWindow& sum_window) {
    const auto row = static_cast<int>(pixel / image.width);
    const auto column = static_cast<int>(pixel % image.width);
    PixelMode mode{0, 0, image[pixel]};
    for (int steps = 0; steps < most_pixel_steps; ++steps) {
        const WindowSum sum = sum_window(mode, PixelSpan(mode.down, window.spatial, row, image.height),
                                         PixelSpan(mode.right, window.spatial, column, image.width));
        if (sum.count == 0) break;
        const auto& [down, right, colour] = sum.differences;
        mode = {mode.down + down / sum.count,
                mode.right + right / sum.count,
                {mode.colour.l + colour.l / sum.count, mode.colour.u + colour.u / sum.count,
                 mode.colour.v + colour.v / sum.count}};
        const float squared_step = (down * down + right * right) / (window.spatial * window.spatial) +
                                   squared_distance(colour, {}) / (window.colour * window.colour);
        if (squared_step <= static_cast<float>(resting_step * resting_step) * sum.count * sum.count) break;
    }
    return mode;
}

}  // namespace mercer
