#pragma once

#include "solvers/linear/preconditioner.hpp"

namespace mercer {

/// P = Fᵀ F + diag(noise), where F is a low-rank factor of K by randomly pivoted Cholesky (Chen, Epperly, Tropp and
/// Webber), which makes Fᵀ F a Nyström approximation. The rest, K - Fᵀ F, is positive semidefinite, so P never exceeds
/// A. Each rank keeps the columns of F for its own points.
class LowRankPreconditioner final : public Preconditioner {
public:
    /// The rank beyond which more would not fit, or would cost more than it saves in a solve with this many columns.
    static Index affordable_rank(const KernelSystem& system, Index columns);

    /// The rank grows until the rest is lost in the noise, or up to `most_rank`. The noise is positive, and `system`
    /// must outlive the preconditioner.
    LowRankPreconditioner(const KernelSystem& system, Index most_rank, const ProgressCallback& progress);

    /// The mean of the rest's diagonal.
    double unexplained() const { return unexplained_; }

    bool is_lower_bound() const override { return true; }
    double log_determinant() const override { return log_determinant_; }
    void solve(MatrixView in, MutableMatrixView out, const ProgressCallback& progress) const override;
    Matrix draws(const WhiteNoise& white, const ProgressCallback& progress) const override;
    AddInverseStrip control_variate() const override;

private:
    void factorise_kernel(Index most, const ProgressCallback& progress);
    bool add_pivots(std::span<const Index> pivots, MutableMatrixView rest, const ProgressCallback& progress);
    /// Of a matrix with a row for each of this rank's points, from whichever rank has each pivot.
    Matrix rows_at(std::span<const Index> pivots, MatrixView local_rows) const;
    void invert_core(const ProgressCallback& progress);
    void add_inverse_strip(Range rows, double weight, MutableMatrixView out) const;
    Matrix solve_core(MatrixView in) const;
    /// This rank's rows of `out` += weight × Gᵀ in.
    void add_expanded(double weight, MatrixView in, MutableMatrixView out, const ProgressCallback& progress) const;
    /// `in_slices` over this rank's points, for a product of `depth` rows of the factor with some columns.
    void for_local_points(Index depth, Index columns, const ProgressCallback& progress,
                          const std::function<void(Range)>& work) const;
    template <class View>
    View local_part(View whole) const {
        return whole.row_range(local_.first, local_.count);
    }
    MatrixView factor() const { return storage_.view().row_range(0, rank_); }

    const KernelSystem& system_;
    const Vectors& vectors_;
    const Communicator& ranks_;
    Vectors parts_;  ///< For sums over this rank's points.
    Range local_;
    Matrix root_noise_;
    Matrix storage_;  ///< Its first rows are F, and in the end G = F diag(noise)^-½.
    Index rank_ = 0;
    Matrix core_;           ///< The inverse of the Cholesky factor of I + G Gᵀ.
    double amplitude_ = 0;  ///< The mean of K's diagonal.
    double unexplained_ = 0;
    double log_determinant_ = 0;
};

}  // namespace mercer
