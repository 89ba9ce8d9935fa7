#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "math/portable.hpp"
#include "mercer/matrix.hpp"

// A kernel with a scale per feature, a period or a logarithm is a plain kernel on mapped points. The map is
// computed in float64, once per point. Points of d columns get a multiple of d features.

namespace mercer {

struct Feature {
    enum class Map : std::uint8_t { scaled, cosine, sine, floored, logarithm };
    /// Histogram entries under this count as this.
    static constexpr double floor = 1e-6;

    Map map = Map::scaled;
    Index column = 0;
    double amplitude = 1;
    /// The period of a cosine or sine. For a scaled feature the origin, which is subtracted before anything is rounded.
    double parameter = 0;

    MERCER_PORTABLE double value(double x) const {
        if (map == Map::scaled) return (x - parameter) * amplitude;
        if (map == Map::cosine) return amplitude * std::cos(angle(x));
        if (map == Map::sine) return amplitude * std::sin(angle(x));
        const double floored = x > floor ? x : floor;
        return amplitude * (map == Map::floored ? floored : std::log(floored));
    }

    MERCER_PORTABLE double derivative(double x) const {
        if (map == Map::scaled) return amplitude;
        if (map == Map::cosine) return -amplitude * std::sin(angle(x)) * 2 * std::numbers::pi / parameter;
        if (map == Map::sine) return amplitude * std::cos(angle(x)) * 2 * std::numbers::pi / parameter;
        if (x < floor) return 0;
        return map == Map::floored ? amplitude : amplitude / x;
    }

private:
    /// The remainder is exact, so the phase is as good far from the origin as near it.
    MERCER_PORTABLE double angle(double x) const {
        return 2 * std::numbers::pi * (std::remainder(x, parameter) / parameter);
    }
};

}  // namespace mercer
