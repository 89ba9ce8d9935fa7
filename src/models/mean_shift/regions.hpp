#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "math/pixel_rules.hpp"

namespace mercer {

struct Regions {
    std::vector<std::int32_t> labels;  ///< For each pixel, numbered in order of first appearance.
    std::vector<Luv> colours;          ///< For each region, the mean of its modes.
};

/// Joins pixels that share a side and whose modes lie within both radii, then merges each region of fewer than
/// `min_region` pixels into the neighbour nearest in colour. `poll` is called now and then, and may throw.
Regions find_regions(std::span<const PixelMode> modes, int width, const PixelWindow& window, Index min_region,
                     const std::function<void()>& poll);

}  // namespace mercer
