#pragma once

#include <array>
#include <cmath>

#include "math/portable.hpp"

// sRGB (IEC 61966-2-1), from 0 to 1, and CIE 1976 L*u*v* under its white point, D65.

namespace mercer {

using Rgb = std::array<float, 3>;

struct Luv {
    float l = 0;
    float u = 0;
    float v = 0;
};

namespace colour {

/// The chromaticity (u', v') of white.
inline constexpr float white_u = 0.19783982F;
inline constexpr float white_v = 0.46833630F;
/// L* is this many times Y up to L* = 8, and a cube root above.
inline constexpr float dark_slope = 24389.0F / 27;

MERCER_PORTABLE float to_light(float value) {
    return value <= 0.04045F ? value / 12.92F : std::pow((value + 0.055F) / 1.055F, 2.4F);
}

MERCER_PORTABLE float from_light(float light) {
    if (light <= 0.0031308F) return light > 0 ? 12.92F * light : 0;
    return light < 1 ? 1.055F * std::pow(light, 1 / 2.4F) - 0.055F : 1;
}

}  // namespace colour

MERCER_PORTABLE Luv luv_of(const Rgb& rgb) {
    const float r = colour::to_light(rgb[0]);
    const float g = colour::to_light(rgb[1]);
    const float b = colour::to_light(rgb[2]);
    const float x = 0.4124564F * r + 0.3575761F * g + 0.1804375F * b;
    const float y = 0.2126729F * r + 0.7151522F * g + 0.0721750F * b;
    const float z = 0.0193339F * r + 0.1191920F * g + 0.9503041F * b;
    if (y < 1e-20F) return {};
    const float l = y * colour::dark_slope <= 8 ? y * colour::dark_slope : 116 * std::cbrt(y) - 16;
    const float sum = x + 15 * y + 3 * z;
    return {l, 13 * l * (4 * x / sum - colour::white_u), 13 * l * (9 * y / sum - colour::white_v)};
}

/// A colour outside sRGB is clipped.
MERCER_PORTABLE Rgb rgb_of(const Luv& luv) {
    if (luv.l < 1e-10F) return {0, 0, 0};
    const float root = (luv.l + 16) / 116;
    const float y = luv.l <= 8 ? luv.l / colour::dark_slope : root * root * root;
    const float u = luv.u / (13 * luv.l) + colour::white_u;
    const float v = luv.v / (13 * luv.l) + colour::white_v;
    const float x = y * 9 * u / (4 * v);
    const float z = y * (12 - 3 * u - 20 * v) / (4 * v);
    return {colour::from_light(3.2404542F * x - 1.5371385F * y - 0.4985314F * z),
            colour::from_light(-0.9692660F * x + 1.8760108F * y + 0.0415560F * z),
            colour::from_light(0.0556434F * x - 0.2040259F * y + 1.0572252F * z)};
}

MERCER_PORTABLE float squared_distance(const Luv& a, const Luv& b) {
    return (a.l - b.l) * (a.l - b.l) + (a.u - b.u) * (a.u - b.u) + (a.v - b.v) * (a.v - b.v);
}

}  // namespace mercer
