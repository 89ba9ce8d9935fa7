#pragma once

#include <cstdint>
#include <functional>

#include "core/context_impl.hpp"
#include "solvers/linear/kernel_system.hpp"

// Draws of mean 0 from a Gaussian process, as float64 columns on the device.

namespace mercer {

struct DrawRequest {
    Index count;
    std::uint64_t seed;
    double tol;  ///< The model's. Without a covariance matrix, a variance may err by its root.
};

/// Whether the covariance matrix of some rows, given `known` others, fits and is the faster way to draw.
bool prefers_covariance(const Backend& backend, const Kernel& kernel, Index known, MatrixView rows, Index count);

/// By Cholesky's method, with the least jitter that lets it succeed. A posterior may be far smaller than its rounding
/// errors, which go by the `prior` variance.
Matrix draws_from(const Context::Impl& context, const Vectors& vectors, const Matrix& covariance, double prior,
                  const DrawRequest& request);

struct NoisyPrior {
    const Kernel& kernel;
    MatrixView points;              ///< Float64, on the device.
    std::span<const double> noise;  ///< For each point. It may be 0.
    double typical_variance;        ///< Of what the caller makes of the draws. Errors are measured against it.
};

/// Hands `use` some of the columns at a time. It stores no covariance matrix.
void draw_by_products(const Context::Impl& context, const std::shared_ptr<const Backend>& backend,
                      const NoisyPrior& prior, const DrawRequest& request,
                      const std::function<void(Range columns, MatrixView draws)>& use);

}  // namespace mercer
