#pragma once

#include "solvers/linear/cholesky.hpp"
#include "solvers/linear/preconditioner.hpp"

namespace mercer {

/// Vecchia's approximation, which is a sparse inverse Cholesky factor: P⁻¹ = (I - W)ᵀ D⁻¹ (I - W). With the points in a
/// random order, row i of W regresses point i's noisy value on those of its k nearest earlier points, and D holds the
/// variances that are left. Every rank keeps the whole of it.
///
/// With a positive `rank`, P is a Nyström approximation F Fᵀ plus Vecchia's approximation to the rest (a full-scale
/// approximation), so the neighbours need not carry what is smooth.
class VecchiaPreconditioner final : public Preconditioner {
public:
    /// The most memory that it takes for each neighbour of each point.
    static constexpr Index bytes_per_entry = 5 * sizeof(double);

    /// The noise is positive, and `system` must outlive the preconditioner. Throws `IllConditioned` if rounding or an
    /// indefinite kernel ruins a regression.
    VecchiaPreconditioner(const KernelSystem& system, Index neighbours, Index rank, const ProgressCallback& progress);

    bool is_lower_bound() const override { return false; }
    double log_determinant() const override { return log_determinant_; }
    void solve(MatrixView in, MutableMatrixView out, const ProgressCallback& progress) const override;
    Matrix draws(const WhiteNoise& white, const ProgressCallback& progress) const override;

private:
    struct CompressedRows {
        DeviceArray<Index> starts;
        DeviceArray<Index> columns;
        Matrix values;
    };

    void add_low_rank_part(MatrixView features, const ProgressCallback& progress);
    /// out = (I - matrix) in.
    void subtract_product(const CompressedRows& matrix, MatrixView in, MutableMatrixView out) const;
    /// From the random order back to the system's.
    void restore_order(MatrixView ordered, MutableMatrixView out) const;

    const KernelSystem& system_;
    const Vectors& vectors_;
    Index neighbours_;
    DeviceArray<Index> order_;  ///< The system's row at each place.
    CompressedRows weights_;
    CompressedRows transpose_;
    Matrix deviations_;             ///< D^½.
    Matrix whitened_;               ///< G = D^-½ (I - W) F. Empty if the rank is 0.
    std::optional<Cholesky> core_;  ///< Of I + GᵀG.
    double log_determinant_ = 0;
};

}  // namespace mercer
