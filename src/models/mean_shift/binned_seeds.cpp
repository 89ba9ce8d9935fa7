#include "models/mean_shift/binned_seeds.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <vector>

#include "core/checks.hpp"

namespace mercer {
namespace {

using Point = std::vector<double>;

bool is_within(const Point& a, const Point& b, double radius) {
    const auto squared_gap = [](double x, double y) { return (x - y) * (x - y); };
    return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(), squared_gap) <= radius * radius;
}

struct Ball {
    Point centre;
    Index rows = 0;
};

struct Cell {
    Index rows = 0;
    std::vector<Ball> far_balls;  ///< Hartigan's leaders, of the rows that the centre does not reach.

    void add(const Point& row, const Point& centre, double bandwidth) {
        ++rows;
        if (is_within(row, centre, bandwidth)) return;
        const auto near =
            std::ranges::find_if(far_balls, [&](const Ball& ball) { return is_within(row, ball.centre, bandwidth); });
        ++(near == far_balls.end() ? far_balls.emplace_back(Ball{row}) : *near).rows;
    }
};

}  // namespace

Matrix binned_seeds(const Context::Impl& context, const Matrix& rows, double bandwidth, Index min_bin_freq) {
    std::map<Point, Cell> cells;
    Point row(rows.cols());
    Point centre(rows.cols());
    for (Index i = 0; i < rows.rows(); ++i) {
        if (i % 256 == 0) context.poll();
        for (Index k = 0; k < rows.cols(); ++k) {
            row[k] = rows(i, k);
            centre[k] = std::nearbyint(row[k] / bandwidth) * bandwidth;
        }
        cells[centre].add(row, centre, bandwidth);
    }
    if (std::ssize(cells) == rows.rows() && min_bin_freq == 1) return rows;

    std::vector<double> seeds;
    for (const auto& [place, cell] : cells) {
        if (cell.rows >= min_bin_freq) seeds.insert(seeds.end(), place.begin(), place.end());
        for (const Ball& ball : cell.far_balls) {
            if (ball.rows >= min_bin_freq) seeds.insert(seeds.end(), ball.centre.begin(), ball.centre.end());
        }
    }
    require(!seeds.empty(), "no bin holds min_bin_freq={} rows: lower it, or raise the bandwidth", min_bin_freq);
    return Matrix::copy_of({seeds.data(), std::ssize(seeds) / rows.cols(), rows.cols()});
}

}  // namespace mercer
