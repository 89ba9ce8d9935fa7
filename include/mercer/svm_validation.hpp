#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mercer/folds.hpp"
#include "mercer/svm.hpp"

// Cross-validation over a grid. The folds and class pairs of one kernel are solved together on the same kernel values,
// and each C starts from the solution for the one below it.
//
// With a transport, each rank passes its own rows, and all pass the same folds, which number the rows of one rank after
// another. Every rank then holds all the rows, and takes its share of the kernels and folds.

namespace mercer {

/// Its points are every kernel with every C: point k × Cs.size() + c has kernel k and C c.
struct SvmGrid {
    std::vector<Kernel> kernels = {};  ///< Empty: that of the options.
    std::vector<double> Cs = {};       ///< In any order. Empty: that of the options.
};

struct Validation {
    /// A float64 row per point: the answers for the test rows of one fold after another. A classifier's answer is the
    /// place of a class among the distinct labels in ascending order.
    Matrix answers;
    /// A float64 row per point and a column per fold: accuracy or R², in which a row counts by its sample weight
    /// times its class weight.
    Matrix scores;
    Index best = 0;         ///< The point with the highest mean score; the first in a tie.
    double violation = 0;   ///< The worst of all the fits.
    bool converged = true;  ///< Whether `violation` met `tol`.
    std::string device;
    /// For two classes, in the layout of `answers`: the decision function, positive for the second.
    Matrix decisions = {};
};

/// `options.probability` is not used.
Validation cross_validate(const Context& context, const Samples& x, std::span<const Label> labels,
                          const SvcOptions& options, std::span<const Fold> folds, const SvmGrid& grid = {},
                          std::span<const double> sample_weight = {});
Validation cross_validate(const Context& context, const Samples& x, std::span<const double> targets,
                          const SvrOptions& options, std::span<const Fold> folds, const SvmGrid& grid = {},
                          std::span<const double> sample_weight = {});

}  // namespace mercer
