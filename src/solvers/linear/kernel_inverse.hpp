#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "mercer/error.hpp"
#include "solvers/linear/kernel_system.hpp"

namespace mercer {

/// A system that one method cannot solve with so little noise. The message says why, but not what to change.
class IllConditioned : public InvalidArgument {
public:
    using InvalidArgument::InvalidArgument;
};

struct SolveReport {
    Index steps = 0;
    double residual = 0;  ///< |b - A x| / |b| of the worst column, by a float64 product.
};

/// Lets an iterative solve go on from an earlier one. A direct one has no use for it.
struct Resumption {
    bool warm_start = false;                   ///< Whether x holds a first guess.
    std::function<void()> after_step = [] {};  ///< Called whenever x holds a better one.
};

/// What a Gaussian likelihood and its gradient need of A, beside a solve.
struct Determinant {
    double logarithm = 0;
    double standard_error = 0;
    /// Sets `out` to factor × A⁻¹(rows, rows.first onwards), or to an unbiased estimate of that.
    std::function<void(Range rows, double factor, MutableMatrixView out, const ProgressCallback&)> inverse_strip;
};

/// A⁻¹ for a kernel system, by one method. Views are contiguous float64 on its device. Threads may share it.
class KernelInverse {
public:
    virtual ~KernelInverse() = default;

    virtual bool is_direct() const = 0;
    /// log det A, if the method has it already.
    virtual std::optional<double> exact_log_determinant() const { return std::nullopt; }

    /// The inverse of a system with more points after these, if the method can build on what it has. Otherwise null.
    virtual std::unique_ptr<KernelInverse> extended(const std::shared_ptr<const KernelSystem>& /*larger*/,
                                                    const ProgressCallback& /*progress*/) const {
        return nullptr;
    }

    /// x = A⁻¹ b, to a relative residual of `tol` if it can.
    virtual SolveReport solve(MatrixView b, MutableMatrixView x, double tol, const Resumption& resumption,
                              const ProgressCallback& progress) const = 0;

    /// Also solves for x, such that b·x is good to 1e-4 per row. An estimate takes more Hutchinson probes, up to a
    /// limit, while its standard error exceeds `wanted_error`. The result must not outlive this object.
    virtual Determinant determinant(MatrixView b, MutableMatrixView x, double wanted_error,
                                    const ProgressCallback& progress) const = 0;

    /// Subtracts k A⁻¹ kᵀ from `prior`, for some rows k of kernel values, which it may overwrite. `prior` is square, or
    /// one column for the diagonal alone. What is left on the diagonal is too large by at most the fraction `tol`.
    virtual void condition(MutableMatrixView rows, MutableMatrixView prior, double tol,
                           const ProgressCallback& progress) const = 0;
};

// Both throw `IllConditioned`. `columns` is how many a solve will have, roughly.
std::unique_ptr<KernelInverse> direct_inverse(std::shared_ptr<const KernelSystem> system,
                                              const ProgressCallback& progress);
std::unique_ptr<KernelInverse> iterative_inverse(std::shared_ptr<const KernelSystem> system, Index columns,
                                                 const ProgressCallback& progress);

/// `prior` -= aᵀ b, or the diagonal of that if `prior` is one column.
void subtract_products(const Vectors& vectors, MatrixView a, MatrixView b, MutableMatrixView prior,
                       const ProgressCallback& progress);

/// The report of a solve that took no steps.
SolveReport check_solution(const KernelSystem& system, MatrixView b, MutableMatrixView x,
                           const ProgressCallback& progress);

}  // namespace mercer
