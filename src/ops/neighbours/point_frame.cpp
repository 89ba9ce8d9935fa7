#include <algorithm>
#include <cmath>

#include "ops/approximate/sorted_points.hpp"
#include "ops/neighbours/source_index.hpp"

namespace mercer {

PointFrame PointFrame::of(const Backend& backend, MatrixView points) {
    constexpr Index sampled_points = 63;
    const Matrix sample = sample_rows(backend, points, sampled_points, MemorySpace());
    PointFrame frame;
    std::vector<double> column(sample.rows());
    std::vector<double> radii(sample.rows());
    for (Index k = 0; k < sample.cols(); ++k) {
        for (Index i = 0; i < sample.rows(); ++i) column[i] = sample(i, k);
        const auto median = column.begin() + sample.rows() / 2;
        std::ranges::nth_element(column, median);
        frame.centre.push_back(*median);
        for (Index i = 0; i < sample.rows(); ++i) radii[i] = std::hypot(radii[i], sample(i, k) - *median);
    }
    constexpr int most_octaves = 1000;
    if (const double radius = std::ranges::max(radii); radius > 0)
        frame.stretch = std::ldexp(128.0, -std::clamp(std::ilogb(radius), -most_octaves, most_octaves));
    return frame;
}

}  // namespace mercer
