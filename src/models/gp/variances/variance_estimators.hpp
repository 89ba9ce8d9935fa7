#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "solvers/linear/kernel_system.hpp"

namespace mercer {

class LocalVariances;

/// Approximate posterior variances, with no noise, for each of some rows.
struct VarianceEstimates {
    std::vector<double> values;
    std::vector<double> doubts;  ///< No bound on the error of a value, but a variance that tends to grow with it.
};

/// A way to posterior variances that takes no product with the kernel matrix.
struct VarianceEstimator {
    /// For contiguous float64 rows on the device.
    using Estimate = std::function<VarianceEstimates(MatrixView rows, const ProgressCallback&)>;

    enum class Family : std::uint8_t { neighbours, nystrom };

    Family family;
    double cost;  ///< In the multiply-adds of a kernel sum.
    /// Its result is empty if rounding defeats the method.
    std::function<Estimate(const ProgressCallback&)> prepare;
};

/// Those that fit the memory, by their cost for `rows` rows: from ever more neighbours, and from Nyström factors of
/// ever higher rank. The noise is positive, and the arguments must outlive them.
std::vector<VarianceEstimator> variance_estimators(const KernelSystem& system, LocalVariances& local, Index rows);

}  // namespace mercer
