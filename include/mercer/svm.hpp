#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/kernel.hpp"
#include "mercer/label.hpp"
#include "mercer/matrix.hpp"

namespace mercer {

struct SvcOptions {
    /// Unset: `Kernel::rbf(scale_gamma(context, x))`.
    std::optional<Kernel> kernel = {};
    double C = 1;
    /// The largest violation of the optimality conditions that counts as solved, as in LIBSVM.
    double tol = 1e-3;
    /// The most steps for one pair of classes. Negative: max(1e7, 100 × its rows).
    Index max_iter = -1;
    /// Multiplies C for the rows of a class. Classes left out have weight 1.
    std::map<Label, double> class_weight = {};
};

/// All that a classifier holds, as host arrays in LIBSVM's layout.
///
/// The k classes make k(k - 1)/2 pairs, in the order (0, 1), (0, 2), ..., (1, 2), ... The decision function
/// of pair (a, b) is positive for class a. It weighs the support vectors of class a by row b - 1 of
/// `coefficients`, and those of class b by row a.
struct SvcParts {
    Kernel kernel = Kernel::gaussian();
    std::vector<Label> classes;         ///< Ascending.
    Matrix support_vectors;             ///< Grouped by class, in the training data's precision.
    std::vector<Index> support_rows;    ///< Each support vector's row in the training data.
    std::vector<Index> support_counts;  ///< Per class.
    Matrix coefficients;                ///< (k - 1) × support vectors, float64.
    std::vector<double> intercepts;     ///< Per pair; LIBSVM's -rho.

    // How the fit went.
    std::vector<double> objectives;  ///< Per pair: the dual objective, which is at most 0.
    std::vector<Index> iterations;   ///< Per pair.
    double violation = 0;            ///< The worst pair's, from a gradient computed afresh.
    bool converged = true;           ///< Whether `violation` met `tol`.
    std::string device;              ///< Where it ran, such as "cuda:0".
};

/// A fitted C-support vector classifier. Immutable, cheap to copy and safe to share between threads.
class SvcModel {
public:
    /// Throws `InvalidArgument` unless the parts fit together and are finite.
    explicit SvcModel(SvcParts parts);
    const SvcParts& parts() const;

    class Impl;
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<const Impl> impl_;
};

/// scikit-learn's gamma="scale": 1 / (columns × the variance of all entries), or 1 if they are all equal.
double scale_gamma(const Context& context, MatrixView x);

/// Trains one-vs-one on the rows of `x`. `sample_weight`, if given, multiplies C row by row.
/// A fit that misses `tol` still returns a model: see `SvcParts::converged`.
SvcModel fit(const Context& context, MatrixView x, std::span<const Label> labels, const SvcOptions& options,
             std::span<const double> sample_weight = {});

/// One float64 column per pair of classes, in host memory.
Matrix decision_function(const Context& context, const SvcModel& model, MatrixView x);

/// The class that wins the most pairs; the first such class in a tie.
std::vector<Label> predict(const Context& context, const SvcModel& model, MatrixView x);

}  // namespace mercer
