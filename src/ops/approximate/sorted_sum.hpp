#pragma once

#include <vector>

#include "ops/approximate/sorted_points.hpp"
#include "ops/pairs/pair_operator.hpp"

namespace mercer {

/// The error allowed in each sum of a column: the larger of `relative` × max_j Σ_i |w_i| k_ij and `absolute`.
struct SumTolerance {
    SumTolerance(double relative_part, double absolute_part = 0) : relative(relative_part), absolute(absolute_part) {}

    double relative;
    double absolute;
};

/// One decaying term of a sum, on the device and in spatial order, with the error that it may make.
struct SortedSum {
    /// `plan` and `profile` are those of the points, which are contiguous. `poll` is called now and then.
    SortedSum(const Backend& backend, const KernelPlan& term_plan, const Profile& term_profile,
              MatrixView target_points, MatrixView source_points, MatrixView source_weights, SumTolerance term_tol,
              const std::function<void()>& poll);

    /// Whether the sizes involved are so moderate that no error bound overflows.
    bool can_be_bounded() const;
    double least_allowance() const;

    KernelPlan plan;
    Profile profile;
    double tol;  ///< Relative.
    SortedPoints targets;
    SortedPoints sources;
    Matrix weights;              ///< In the order of the sources.
    RunExtents weight_tiles;     ///< Likewise.
    std::vector<double> masses;  ///< Σ |w| of each column.
    /// For each column, at most the tolerance over the mass: an error that every kernel value may have.
    std::vector<double> allowances;
};

/// sums += the sum over all pairs, in slices of a fraction of a second. The points are contiguous.
void add_exact_sums(const Backend& backend, const KernelPlan& plan, MatrixView targets, MatrixView sources,
                    MatrixView weights, MutableMatrixView sums, const ProgressCallback& progress);

}  // namespace mercer
