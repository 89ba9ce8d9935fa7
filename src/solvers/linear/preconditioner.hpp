#pragma once

#include <functional>

#include "solvers/linear/kernel_system.hpp"

namespace mercer {

/// A positive definite P near a kernel system's A, whose inverse is cheap to apply. Threads may share it.
class Preconditioner {
public:
    /// out += weight × P⁻¹(rows, rows.first onwards).
    using AddInverseStrip = std::function<void(Range rows, double weight, MutableMatrixView out)>;

    /// Each call gives this many new rows on the device, of independent entries with mean 0 and variance 1.
    using WhiteNoise = std::function<Matrix(Index rows)>;

    virtual ~Preconditioner() = default;

    /// Whether A - P is positive semidefinite.
    virtual bool is_lower_bound() const = 0;
    virtual double log_determinant() const = 0;

    /// out = P⁻¹ in.
    virtual void solve(MatrixView in, MutableMatrixView out, const ProgressCallback& progress) const = 0;
    /// Random columns of mean 0 and covariance P, which are linear in the white noise.
    virtual Matrix draws(const WhiteNoise& white, const ProgressCallback& progress) const = 0;
    /// Empty unless P⁻¹ is at hand, and so close to A⁻¹ that probes had better estimate only the difference.
    virtual AddInverseStrip control_variate() const { return {}; }
};

}  // namespace mercer
