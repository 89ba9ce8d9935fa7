#pragma once

#include <cmath>
#include <cstdint>

#include "math/portable.hpp"
#include "mercer/network_shape.hpp"

// Where a convolution's filter lies, and where a distortion moves a pixel.

namespace mercer {

/// A filter visits lines × columns places of an image, and sees zeros beyond its edges.
struct Windows {
    int height = 0;
    int width = 0;
    int channels = 0;
    int size = 0;
    int stride = 0;
    int lines = 0;
    int columns = 0;
};

/// SplitMix64's finaliser. Noise is a function of a counter, so that no order of work changes it.
MERCER_PORTABLE std::uint64_t scrambled(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/// Draw number `draw` for the image numbered `image`: uniform in (-1, 1), and the same in both precisions.
MERCER_PORTABLE float image_noise(std::uint64_t image, Index draw) {
    const std::uint64_t bits = scrambled(scrambled(image) + static_cast<std::uint64_t>(draw) * 0x9e3779b97f4a7c15U);
    return (static_cast<float>(static_cast<std::int32_t>(bits >> 41)) + 0.5F) * 0x1p-22F - 1;
}

/// The most that an affine distortion does, in pixels, radians and as a fraction of the size.
struct AffineLimits {
    double shift = 0;
    double rotation = 0;
    double scaling = 0;
};

/// How far from a pixel its new value is read: a shift, and a rotation and scaling about the centre.
template <class T>
class AffineDisplacement {
public:
    MERCER_PORTABLE AffineDisplacement(const AffineLimits& limits, const ImageShape& shape, std::uint64_t image)
        : middle_line_(static_cast<T>(shape.height - 1) / 2),
          middle_column_(static_cast<T>(shape.width - 1) / 2),
          down_(static_cast<T>(limits.shift) * image_noise(image, 0)),
          right_(static_cast<T>(limits.shift) * image_noise(image, 1)) {
        const T angle = static_cast<T>(limits.rotation) * image_noise(image, 2);
        const T size = 1 + static_cast<T>(limits.scaling) * image_noise(image, 3);
        along_ = std::cos(angle) / size - 1;
        across_ = std::sin(angle) / size;
    }

    MERCER_PORTABLE T down(T line, T column) const {
        return down_ + along_ * (line - middle_line_) + across_ * (column - middle_column_);
    }
    MERCER_PORTABLE T right(T line, T column) const {
        return right_ + along_ * (column - middle_column_) - across_ * (line - middle_line_);
    }

private:
    T middle_line_;
    T middle_column_;
    T down_;
    T right_;
    T along_;
    T across_;
};

/// Interpolates one channel bilinearly. The edges extend outwards, which suits any background.
template <class T>
MERCER_PORTABLE T sample_image(const T* channel, int height, int width, int channels, T line, T column) {
    const auto inside = [](T place, T last) { return place > 0 ? (place < last ? place : last) : 0; };
    line = inside(line, static_cast<T>(height - 1));
    column = inside(column, static_cast<T>(width - 1));
    const int top = static_cast<int>(line);
    const int left = static_cast<int>(column);
    const int at = (top * width + left) * channels;
    const int beside = left + 1 < width ? channels : 0;
    const int below = top + 1 < height ? width * channels : 0;
    const T across = column - static_cast<T>(left);
    const T upper = channel[at] + across * (channel[at + beside] - channel[at]);
    const T lower = channel[at + below] + across * (channel[at + below + beside] - channel[at + below]);
    return upper + (line - static_cast<T>(top)) * (lower - upper);
}

}  // namespace mercer
