#include "plot/scale.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "plot/calendar.hpp"

namespace mercer::cli {
namespace {

constexpr int most_ticks = 8;

/// 1, 2 or 5 times a power of ten.
double round_step(double range) {
    const double least = range / most_ticks;
    const double power = std::pow(10.0, std::floor(std::log10(least)));
    for (const double multiple : {1, 2, 5}) {
        if (multiple * power >= least) return multiple * power;
    }
    return 10 * power;
}

std::vector<double> multiples_between(double low, double high, double step) {
    constexpr double slack = 1e-9;
    const double first = std::ceil(low / step - slack);
    std::vector<double> multiples;
    for (int i = 0; i <= most_ticks && (first + i) * step <= high + slack * step; ++i) {
        multiples.push_back((first + i) * step + 0.0);  // Adding 0 turns -0 into 0.
    }
    return multiples;
}

}  // namespace

bool Scale::shows(double value) const { return std::isfinite(position(value)); }

void Scale::include(std::span<const double> values, double margin) {
    Ends given;
    for (const double value : values) {
        if (shows(value)) given = {std::min(given.low, position(value)), std::max(given.high, position(value))};
    }
    if (given.low > given.high) return;
    const double spare = margin * (given.high - given.low);
    positions_ = {std::min(positions_.low, given.low - spare), std::max(positions_.high, given.high + spare)};
}

double Scale::fraction(double value) const {
    const auto [low, high] = ends();
    return (position(value) - low) / (high - low);
}

std::vector<Scale::Tick> Scale::ticks() const {
    const auto [low, high] = ends();
    std::vector<Tick> ticks;
    if (kind_ == Kind::dates || kind_ == Kind::times) {
        for (const Moment& moment : round_moments(low, high, kind_ == Kind::dates))
            ticks.push_back({fraction(moment.days), moment.text});
        if (!ticks.empty()) return ticks;
    }
    if (is_logarithmic() && std::floor(high) > std::ceil(low)) {
        for (const double power : multiples_between(low, high, std::max(round_step(high - low), 1.0))) {
            ticks.push_back({fraction(value_at(power)), fmt::format("{:g}", value_at(power))});
        }
        return ticks;
    }
    const double step = round_step(value_at(high) - value_at(low));
    for (const double value : multiples_between(value_at(low), value_at(high), step)) {
        if (shows(value)) ticks.push_back({fraction(value), fmt::format("{:.14g}", value)});
    }
    return ticks;
}

std::vector<double> Scale::cell_edges(std::span<const double> centres) const {
    if (centres.empty()) return {};
    const double first = position(centres.front());
    const double last = position(centres.back());
    if (centres.size() == 1) return {value_at(first - 0.5), value_at(first + 0.5)};
    std::vector<double> edges = {value_at(first - (position(centres[1]) - first) / 2)};
    for (std::size_t i = 1; i < centres.size(); ++i) {
        edges.push_back(value_at((position(centres[i - 1]) + position(centres[i])) / 2));
    }
    edges.push_back(value_at(last + (last - position(centres[centres.size() - 2])) / 2));
    return edges;
}

double Scale::position(double value) const { return is_logarithmic() ? std::log10(value) : value; }

double Scale::value_at(double position) const { return is_logarithmic() ? std::pow(10.0, position) : position; }

Scale::Ends Scale::ends() const {
    const auto [low, high] = positions_;
    if (low > high) return {0, 1};
    if (high - low > 1e-12 * std::abs(high)) return positions_;
    const double half = high == 0 || is_logarithmic() ? 0.5 : std::abs(high) / 10;
    return {low - half, high + half};
}

}  // namespace mercer::cli
