#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <span>

#include "core/checks.hpp"
#include "core/host_copy.hpp"
#include "math/shift_rules.hpp"
#include "models/mean_shift/modes.hpp"
#include "ops/approximate/spatial_ops.hpp"

namespace mercer {
namespace {

/// Balls around some rows of a matrix. Each is listed in the cells that it touches, on a grid over the widest axes, so
/// a point is measured only against those of its own cell.
class Balls {
public:
    Balls(MatrixView points, std::span<const Index> rows, double radius)
        : points_(points), radius_(radius), axes_(points.cols()) {
        std::vector<Extent> extents(points.cols());
        for (const Index row : rows) {
            for (Index k = 0; k < points.cols(); ++k) extents[k].include(Extent::of(points(row, k)));
        }
        std::iota(axes_.begin(), axes_.end(), 0);
        std::ranges::sort(axes_, {}, [&](Index k) { return extents[k].low - extents[k].high; });
        axes_.resize(std::min(axes_.size(), most_axes));
    }

    bool cover(Index row) const {
        const auto found = listed_.find(cell_of(row, 0, 0));
        return found != listed_.end() && std::ranges::any_of(found->second, [&](Index centre) {
                   return squared_distance(points_, row, points_, centre) <= radius_ * radius_;
               });
    }

    void add(Index row) {
        for (unsigned corner = 0; corner < 1U << axes_.size(); ++corner) {
            std::vector<Index>& in_cell = listed_[cell_of(row, corner, 1.25 * radius_)];
            if (in_cell.empty() || in_cell.back() != row) in_cell.push_back(row);
        }
    }

private:
    static constexpr std::size_t most_axes = 3;
    using Cell = std::array<double, most_axes>;

    /// For a corner of the cube that extends `half_side` from a point. A cell is wider than the cube around a ball.
    Cell cell_of(Index row, unsigned corner, double half_side) const {
        Cell cell{};
        for (std::size_t a = 0; a < axes_.size(); ++a) {
            cell[a] = std::floor((points_(row, axes_[a]) + ((corner >> a & 1) == 1 ? half_side : -half_side)) /
                                 (3 * radius_));
        }
        return cell;
    }

    MatrixView points_;
    double radius_;
    std::vector<Index> axes_;
    std::map<Cell, std::vector<Index>> listed_;
};

/// The seeds that were not lost. Ties go to the larger coordinates, as in scikit-learn.
std::vector<Index> densest_first(const Modes& modes) {
    const MatrixView positions = modes.positions;
    const auto coordinates = [&](Index row) { return std::span(&positions.at<double>(row, 0), positions.cols()); };
    std::vector<Index> order;
    for (Index row = 0; row < positions.rows(); ++row) {
        if (modes.masses[row] > 0) order.push_back(row);
    }
    std::ranges::sort(order, [&](Index a, Index b) {
        if (modes.masses[a] != modes.masses[b]) return modes.masses[a] > modes.masses[b];
        return std::ranges::lexicographical_compare(coordinates(b), coordinates(a));
    });
    return order;
}

}  // namespace

Matrix distinct_modes(const Context::Impl& context, const Modes& modes, double radius, DType dtype) {
    const std::vector<Index> order = densest_first(modes);
    require(!order.empty(), "no point was within bandwidth={} of any seed: raise the bandwidth, or seed another way",
            radius);
    Balls balls(modes.positions, order, radius);
    std::vector<Index> kept;
    for (std::size_t i = 0; i < order.size(); ++i) {
        if (i % 256 == 0) context.poll();
        if (balls.cover(order[i])) continue;
        balls.add(order[i]);
        kept.push_back(order[i]);
    }
    Matrix centres(dtype, std::ssize(kept), modes.positions.cols());
    copy_on_host(modes.positions, kept, centres.mutable_view(), 1);
    return centres;
}

}  // namespace mercer
