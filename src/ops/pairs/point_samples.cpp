#include "ops/pairs/point_samples.hpp"

#include <algorithm>
#include <cmath>

namespace mercer {
namespace {

class Sample {
public:
    /// `phase` is between 0 and 1, so that two samples of one set can differ.
    Sample(const Backend& backend, MatrixView points, Index most, double phase)
        : values_(DType::float64, std::min(points.rows(), most), points.cols()) {
        std::vector<Index> rows(size());
        const double spacing = static_cast<double>(points.rows()) / static_cast<double>(size());
        for (Index i = 0; i < size(); ++i) rows[i] = static_cast<Index>((static_cast<double>(i) + phase) * spacing);
        backend.gather(points, rows, values_.mutable_view());
    }

    Index size() const { return values_.rows(); }
    std::span<const double> operator[](Index i) const {
        return {&values_.view().at<double>(i, 0), static_cast<std::size_t>(values_.cols())};
    }

    std::vector<double> mean(std::span<const Index> rows) const {
        std::vector<double> sums(values_.cols());
        for (const Index i : rows) std::ranges::transform(sums, (*this)[i], sums.begin(), std::plus());
        for (double& sum : sums) sum /= static_cast<double>(rows.size());
        return sums;
    }

private:
    Matrix values_;
};

double squared_distance(std::span<const double> a, std::span<const double> b) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t k = 0; k < a.size(); ++k) sum += (a[k] - b[k]) * (a[k] - b[k]);
    return sum;
}

}  // namespace

Bulk bulk_of(const Backend& backend, MatrixView points) {
    const Sample sample(backend, points, 256, 0.5);
    std::vector<Index> rows = numbers_in({0, sample.size()});
    std::vector<double> squares(sample.size());
    Bulk bulk;
    // The farthest rows go twice, since they draw the first mean to themselves.
    for (int round = 0; round < 3; ++round) {
        if (round > 0) rows.resize(rows.size() - rows.size() / 16);
        bulk.centre = sample.mean(rows);
        for (const Index i : rows) squares[i] = squared_distance(sample[i], bulk.centre);
        std::ranges::stable_sort(rows, {}, [&](Index i) { return squares[i]; });
    }
    for (const Index i : rows) bulk.squared_radius += squares[i] / static_cast<double>(rows.size());
    return bulk;
}

double fraction_redone(const Backend& backend, const Guard& guard, std::span<const double> centre, double stretch,
                       MatrixView a, MatrixView b) {
    const auto rows = static_cast<Index>(std::clamp(512 / std::sqrt(static_cast<double>(a.cols())), 32.0, 96.0));
    const Sample left(backend, a, rows, 0.25);
    const Sample right(backend, b, rows, 0.75);
    const auto half_square = [&](auto x, auto y) { return squared_distance(x, y) * stretch * stretch / 2; };
    std::vector<double> thresholds(right.size());
    for (Index j = 0; j < right.size(); ++j) thresholds[j] = guard.threshold(half_square(right[j], centre));

    double redone = 0;
    for (Index i = 0; i < left.size(); ++i) {
        const double left_threshold = guard.threshold(half_square(left[i], centre));
        for (Index j = 0; j < right.size(); ++j) {
            const double threshold = left_threshold + thresholds[j];
            if (threshold > 0 && !(half_square(left[i], right[j]) > threshold)) ++redone;
        }
    }
    return redone / static_cast<double>(left.size() * right.size());
}

}  // namespace mercer
