#include "models/density/pair_moments.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <unordered_map>

#include "core/checks.hpp"
#include "math/portable.hpp"
#include "mercer/matrix.hpp"

namespace mercer {
namespace {

using Moments = PairMoments::Moments;
constexpr int terms = PairMoments::terms;

// Scales in cell widths. At the least, the first term that the series leaves out is 1e-4 of the fourth derivative's
// peak for the worst pair, and a thirtieth of that on average.
constexpr int least_scale = 4;
constexpr int largest_scale = 64;
/// In scales. Beyond this, the functions are under 1e-13 of their peaks.
constexpr int cutoff = 9;

struct Cell {
    double index;
    Moments moments;  ///< About its middle.
};

/// In ascending order. The width is a power of two, so that a value's cell and its place there are exact.
std::vector<Cell> occupied_cells(std::span<const double> values, double width) {
    using Table = std::unordered_map<double, Moments>;
    Table power_sums;
    // Most values fall in a few hundred cells, which a direct-mapped cache finds several times faster than the table.
    constexpr int cache_bits = 14;
    std::vector<Table::value_type*> cache(1 << cache_bits);
    for (const double value : values) {
        const double place = value / width;
        const double index = std::floor(place);
        auto*& cell = cache[std::bit_cast<std::uint64_t>(index) * 0x9E3779B97F4A7C15 >> (64 - cache_bits)];
        if (cell == nullptr || cell->first != index) cell = &*power_sums.try_emplace(index).first;
        const double offset = place - index - 0.5;
        double power = 1;
        for (double& sum : cell->second) {
            sum += power;
            power *= offset;
        }
    }
    std::vector<Cell> cells;
    cells.reserve(power_sums.size());
    for (auto [index, moments] : power_sums) {
        require(std::isfinite(index),
                "the values span too many orders of magnitude for a bandwidth: drop the outliers");
        for (int m = 2, factorial = 2; m < terms; factorial *= ++m) moments[m] /= factorial;
        cells.push_back({index, moments});
    }
    std::ranges::sort(cells, {}, &Cell::index);
    return cells;
}

}  // namespace

PairMoments::PairMoments(std::span<const double> values, double scale, const std::function<void()>& poll)
    : width_(std::ldexp(2.0, std::ilogb(scale)) / largest_scale), by_distance_(cutoff * largest_scale) {
    const std::vector<Cell> cells = occupied_cells(values, width_);
    for (auto left = cells.begin(); left != cells.end(); ++left) {
        if ((left - cells.begin()) % 4096 == 0) poll();
        // (b - a)^m / m! = Σ_k (-a)^k / k! × b^(m-k) / (m-k)!
        Moments mirrored = left->moments;
        for (int k = 1; k < terms; k += 2) mirrored[k] = -mirrored[k];
        for (auto right = left; right != cells.end() && right->index - left->index < cutoff * largest_scale; ++right) {
            Moments& sums = by_distance_[static_cast<Index>(right->index - left->index)];
            const Moments other = right->moments;
            MERCER_UNROLL
            for (int m = 0; m < terms; ++m) {
                double sum = sums[m];
                MERCER_UNROLL
                for (int k = 0; k <= m; ++k) sum += mirrored[k] * other[m - k];
                sums[m] = sum;
            }
        }
    }
}

bool PairMoments::serves(double scale) const {
    return scale >= least_scale * width_ && scale <= largest_scale * width_;
}

double PairMoments::hermite_sum(double scale, int order) const {
    const double step = width_ / scale;
    double total = 0;
    for (Index distance = 0; distance < std::ssize(by_distance_); ++distance) {
        // The derivatives of f = e^(-z²/2) obey f⁽ⁿ⁺¹⁾ = -z f⁽ⁿ⁾ - n f⁽ⁿ⁻¹⁾.
        const double z = static_cast<double>(distance) * step;
        double derivative = std::exp(-z * z / 2);
        double previous = 0;
        double factor = distance == 0 ? 1 : 2;  // Pairs in different cells count in both orders.
        for (int n = 0; n < order + terms; ++n) {
            if (n >= order) {
                total += factor * by_distance_[distance][n - order] * derivative;
                factor *= step;
            }
            const double next = -z * derivative - n * previous;
            previous = derivative;
            derivative = next;
        }
    }
    return total;
}

}  // namespace mercer
