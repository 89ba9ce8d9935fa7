#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mercer/svm.hpp"

// Cross-validation over a grid. The folds and class pairs of one kernel are solved together on the same kernel values,
// and each C starts from the solution for the one below it.
//
// With a transport, each rank passes its own rows, and all pass the same folds, which number the rows of one rank after
// another. Every rank then holds all the rows, and takes its share of the kernels and folds.

namespace mercer {

struct Fold {
    std::vector<Index> training_rows;
    std::vector<Index> test_rows;  ///< None of them a training row.
};

/// Deals rows into `count` folds that each test a different share and train on the rest: in runs, or shuffled by
/// `seed`.
std::vector<Fold> make_folds(Index rows, int count, std::optional<std::uint64_t> seed = {});
/// The same within each class, so that every fold has the classes in proportion.
std::vector<Fold> make_stratified_folds(std::span<const Label> labels, int count,
                                        std::optional<std::uint64_t> seed = {});

/// Folds of about equal size that keep the rows of a group together, such as those of one ranking query.
std::vector<Fold> make_group_folds(std::span<const std::int64_t> groups, int count,
                                   std::optional<std::uint64_t> seed = {});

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
};

/// `options.probability` is not used.
Validation cross_validate(const Context& context, const Samples& x, std::span<const Label> labels,
                          const SvcOptions& options, std::span<const Fold> folds, const SvmGrid& grid = {},
                          std::span<const double> sample_weight = {});
Validation cross_validate(const Context& context, const Samples& x, std::span<const double> targets,
                          const SvrOptions& options, std::span<const Fold> folds, const SvmGrid& grid = {},
                          std::span<const double> sample_weight = {});

}  // namespace mercer
