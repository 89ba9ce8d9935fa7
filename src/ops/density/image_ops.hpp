#pragma once

#include "core/numeric.hpp"
#include "math/pixel_rules.hpp"

namespace mercer {

/// Mean shift on a lattice of pixels, where a point's neighbours are a window and need no search.
/// Views and pointers are on the device. A row of `pixels` is sRGB from 0 to `white`, in any type and strides.
class ImageOps {
public:
    virtual ~ImageOps() = default;

    /// Fills the image from pixel `first` on.
    virtual void to_luv(MatrixView pixels, double white, const LuvImage& image, Index first) const = 0;
    /// modes[p] = where pixel pixels.first + p comes to rest.
    virtual void find_modes(const LuvImage& image, const PixelWindow& window, Range pixels, PixelMode* modes) const = 0;
    /// Row p of `pixels` = the colour of modes[p].
    virtual void to_rgb(const PixelMode* modes, double white, MutableMatrixView pixels) const = 0;
};

}  // namespace mercer
