#include "models/gp/search_stages.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/linear/local_regression.hpp"

namespace mercer {
namespace {

/// Between the tenths of a sample, so that outliers do not count.
Index widest_column(MatrixView points, std::span<const Index> rows) {
    constexpr Index sampled = 200;
    std::vector<double> widths(points.cols());
    std::vector<double> values(sampled);
    for (Index k = 0; k < points.cols(); ++k) {
        for (Index s = 0; s < sampled; ++s) values[s] = points(rows[s * std::ssize(rows) / sampled], k);
        std::ranges::sort(values);
        widths[k] = values[sampled - 1 - sampled / 10] - values[sampled / 10];
    }
    return std::ranges::max_element(widths) - widths.begin();
}

/// Calls `use` with each of `count` leaves of a k-d tree, which are equal in size.
void split(MatrixView points, std::span<Index> rows, Index count,
           const std::function<void(std::span<const Index>)>& use) {
    if (count == 1) return use(rows);
    const Index column = widest_column(points, rows);
    std::ranges::stable_sort(rows, {}, [&](Index row) { return points(row, column); });
    const Index cut = std::ssize(rows) * (count / 2) / count;
    split(points, rows.first(cut), count / 2, use);
    split(points, rows.subspan(cut), count - count / 2, use);
}

}  // namespace

std::vector<Observations> SearchStage::parts(const Observations& all, const Covariance& covariance) const {
    std::vector<Observations> parts = {rows};
    if (block_rows == 0) return parts;
    const Index n = all.x.rows();
    const LocalRegression geometry(*all.backend, covariance.kernel, all.x, {});
    std::vector<double> coordinates = Vectors(*all.backend).values_of(geometry.mapped_sources());
    std::vector<Index> order = numbers_in({0, n});
    split({coordinates.data(), n, std::ssize(coordinates) / n}, order, divide_up(n, block_rows),
          [&](std::span<const Index> block) { parts.push_back(all.subset(block)); });
    return parts;
}

std::vector<SearchStage> search_stages(const Observations& data, const Covariance& start, LinearSolver solver,
                                       RandomBits& bits) {
    constexpr Index fewest_rows = 500;
    constexpr Index growth = 4;
    const Index n = data.x.rows();
    // Cholesky's method on blocks of this size costs about a tenth of conjugate gradients on the whole.
    const auto block_rows = static_cast<Index>(8 * std::sqrt(static_cast<double>(n)));
    const bool has_blocks = block_rows >= fewest_rows && takes_long(*data.system(start), {solver, data.y.cols(), true});
    const std::vector<Index> order = random_order(n, bits);
    std::vector<SearchStage> stages;
    for (Index rows = n / growth; rows >= fewest_rows; rows /= growth) {
        if (!has_blocks || rows <= std::max(2 * block_rows, growth * fewest_rows))
            stages.insert(stages.begin(), {data.subset(std::span(order).first(rows))});
    }
    if (has_blocks) {
        // The first finds the length scales by which the second is cut.
        for (const Index rows : {block_rows / 2, block_rows})
            stages.push_back({data.subset(std::span(order).first(rows)), rows});
    }
    stages.push_back({data});
    return stages;
}

}  // namespace mercer
