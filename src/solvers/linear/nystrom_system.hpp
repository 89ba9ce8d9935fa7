#pragma once

#include "ops/pairs/centre_products.hpp"
#include "solvers/linear/cholesky.hpp"
#include "solvers/linear/kernel_inverse.hpp"

namespace mercer {

/// Finds the β that minimises |W^½ (K β - y)|² + alpha βᵀ K_cc β, where K pairs the rows with some centres and K_cc
/// the centres with each other, by the method of Falkon (Rudi, Carratino and Rosasco).
///
/// With K_cc = L Lᵀ this is ridge regression on the features Φ = K L⁻ᵀ, whose normal equations H = Φᵀ W Φ + alpha I
/// do not square the condition number of K_cc. Conjugate gradients solve them, preconditioned by C Cᵀ, which is H for
/// a weighted sample of the rows. Falkon's own sample is the centres; a larger one leaves only a few passes.
///
/// Each rank has its own rows, and all have the same centres and get the same β.
class NystromSystem {
public:
    struct Problem {
        WeightedRows rows;
        WeightedRows sample;  ///< Its weights make it an unbiased estimate of the rows.
        double alpha = 1;
        double tol = 1e-4;
        Index max_steps = 0;
        bool fits_float32 =
            false;  ///< Whether the rows, their weights and the kernel's values are far within its range.
    };

    /// The arguments must outlive it. Throws `InvalidArgument` if the kernel is not positive semidefinite.
    NystromSystem(const Backend& backend, const Communicator& ranks, const Kernel& kernel, MatrixView centres,
                  const ProgressCallback& progress);

    /// Of L and C, for so many centres.
    static Index factor_bytes(Index centres) { return 2 * centres * centres * Index{sizeof(double)}; }

    /// Sets `weights`, on the device, to β. The residual is |C⁻¹ (b - H x)| / |C⁻¹ b|, from a float64 pass over all the
    /// rows. As far as C Cᵀ is H, that is the relative error of the fitted values.
    SolveReport solve(const Problem& problem, MutableMatrixView weights, const ProgressCallback& preparing,
                      const ProgressCallback& solving) const;

private:
    struct SampleSolution {
        Cholesky factor;  ///< C.
        Matrix start;     ///< Cᵀ x, for the x that is best on the sample.
    };

    SampleSolution solve_sample(const Problem& problem, const ProgressCallback& progress) const;
    /// out = C⁻¹ H C⁻ᵀ in, for the H of these rows.
    void apply(const WeightedRows& rows, double alpha, const Cholesky& factor, DType dtype, MatrixView in,
               MutableMatrixView out, const ProgressCallback& progress) const;
    bool suits_float32(const Problem& problem, const Cholesky& factor, const ProgressCallback& progress) const;

    const Communicator& ranks_;
    Vectors vectors_;
    Vectors parts_;  ///< For sums over this rank's rows.
    Index size_;
    CentreProducts products_;
    Cholesky whitening_;  ///< L.
};

}  // namespace mercer
