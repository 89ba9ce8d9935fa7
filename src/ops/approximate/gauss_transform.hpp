#pragma once

#include <optional>

#include "math/gaussian_grid.hpp"
#include "ops/approximate/sorted_sum.hpp"

namespace mercer {

/// The fast Gauss transform in up to three dimensions, by Gaussian gridding (see math/gaussian_grid.hpp).
class GaussTransform {
public:
    /// Nothing if the term is of another kind, or if no grid of at most `bytes` keeps its bound.
    /// `sum` must outlive the result.
    static std::optional<GaussTransform> plan(const SortedSum& sum, Index bytes);

    /// In multiply-adds of the exact sum.
    double cost(const Backend& backend) const;
    /// Adds to float64 sums in the order of the sorted targets.
    void add_to(const Backend& backend, MutableMatrixView sums, const ProgressCallback& progress) const;

private:
    GaussTransform(const SortedSum& sum, const GaussianGrid& grid) : sum_(&sum), grid_(grid) {}

    double cost_per_point(const Backend& backend) const;

    const SortedSum* sum_;
    GaussianGrid grid_;
};

}  // namespace mercer
