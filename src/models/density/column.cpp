#include "models/density/column.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/checks.hpp"
#include "core/host_copy.hpp"

namespace mercer {

Column::Column(MatrixView rows, Index index, std::span<const double> weights) {
    MatrixView given = rows.col_range(index, 1);
    if (given.dtype() != DType::float64 || !given.is_contiguous()) {
        copy = Matrix(DType::float64, rows.rows(), 1);
        copy_on_host(given, {}, copy.mutable_view(), 1);
        given = copy;
    }
    values = std::span(&given.at<double>(0, 0), rows.rows());
    const auto weight = [&](std::size_t i) { return weights.empty() ? 1 : weights[i]; };

    // Measured from one of the values, and in units of the furthest from it, no square overflows or vanishes.
    const double origin = values.front();
    double unit = 0;
    double sum = 0;
    double mass = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
        unit = std::max(unit, std::abs(values[i] - origin));
        sum += weight(i) * (values[i] - origin);
        mass += weight(i);
    }
    require(std::isfinite(unit) && std::isfinite(sum),
            "the feature with index {} is too large to add up: scale it down", index);
    mean = origin + sum / mass;
    if (unit == 0) return;

    double squares = 0;
    for (std::size_t i = 0; i < values.size(); ++i) squares += weight(i) * std::pow((values[i] - mean) / unit, 2);
    const double count = effective_count(weights, rows.rows());
    require(count > 1, "one row has nearly all the weight, so no bandwidth follows from the spread: give a number");
    deviation = unit * std::sqrt(squares / mass * count / (count - 1));
}

double effective_count(std::span<const double> weights, Index rows) {
    if (weights.empty()) return static_cast<double>(rows);
    return std::pow(std::accumulate(weights.begin(), weights.end(), 0.0), 2) /
           std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
}

}  // namespace mercer
