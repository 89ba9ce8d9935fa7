#pragma once

#include <optional>

#include "ops/device/vectors.hpp"
#include "solvers/linear/slices.hpp"

namespace mercer {

/// A = L Lᵀ on one device. The work goes by panels, so that it can be stopped.
class Cholesky {
public:
    /// Overwrites a symmetric matrix, of which it reads the upper triangle. Empty unless that is positive definite.
    static std::optional<Cholesky> of(const Vectors& vectors, Matrix matrix, const ProgressCallback& progress);

    /// The factor of A with more rows and columns. `rows` are those rows of the larger matrix, which it overwrites.
    /// Empty unless that is positive definite. A few new rows share the memory of the old ones, which are not copied.
    std::optional<Cholesky> extended(const Vectors& vectors, MutableMatrixView rows,
                                     const ProgressCallback& progress) const;
    /// The new memory that this takes for so many rows, with the rows themselves.
    Index bytes_to_extend(Index rows) const;

    /// x = L⁻¹ x, or L⁻ᵀ x. If x has fewer rows than L, it stands for the last ones, and L for its trailing block.
    void solve_half(bool transpose, MutableMatrixView x, const ProgressCallback& progress) const;
    /// x = A⁻¹ x. Likewise, fewer rows give the product with the trailing block of A⁻¹.
    void solve(MutableMatrixView x, const ProgressCallback& progress) const;

    Matrix inverse_factor(const ProgressCallback& progress) const;
    double log_determinant() const;

private:
    Cholesky(const Vectors& vectors, Matrix storage) : vectors_(vectors.whole()), storage_(std::move(storage)) {}
    MatrixView lower() const { return transposed(storage_.view()); }

    Index size() const { return storage_.rows() + border_.cols(); }
    /// How many rows stay in `storage_` when this many are added.
    Index shared_rows(Index added) const;
    void solve_stored_half(bool transpose, MutableMatrixView x, const ProgressCallback& progress) const;

    Vectors vectors_;
    Matrix storage_;  ///< The leading square of Lᵀ.
    Matrix border_;   ///< The columns of Lᵀ after that, which `extended` added.
};

}  // namespace mercer
