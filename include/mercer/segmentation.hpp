#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/matrix.hpp"

namespace mercer {

struct SegmentOptions {
    double spatial = 8;     ///< The radius of the kernel in pixels.
    double color = 7;       ///< Its radius in L*u*v*, where black and white are 100 apart.
    Index min_region = 20;  ///< A region of fewer pixels joins the neighbour that is nearest in colour.
    double white = 255;     ///< The value of a channel at its brightest.
};

struct Segmentation {
    /// Each pixel's region. Regions are numbered from 0 in the order of their first pixels.
    std::vector<std::int32_t> labels;
    /// Each pixel's colour at its mode. It has the shape, precision and home of the input.
    Matrix filtered;
    /// A row for each region: the mean colour of its modes, as float32 on the host.
    Matrix colors;
    std::string device;  ///< Where it ran, such as "cuda:0".
};

/// Comaniciu and Meer's segmentation by mean shift. `pixels` has a row of sRGB (red, green, blue) for each pixel, line
/// after line of `width`.
Segmentation segment_image(const Context& context, MatrixView pixels, Index width, const SegmentOptions& options = {});

}  // namespace mercer
