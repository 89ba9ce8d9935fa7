#pragma once

#include "ops/pairs/pair_operator.hpp"

namespace mercer {

/// At least one problem, all of one size. In each view, the rows of a problem follow those of the one before.
struct StackedProblems {
    Index count;
    MatrixView targets;
    MatrixView sources;
    MatrixView weights;
    MutableMatrixView out;  ///< Contiguous. Its type sets the precision.
    Index first = 0;        ///< The number of the first problem, for error messages.

    Index targets_each() const { return targets.rows() / count; }
    Index sources_each() const { return sources.rows() / count; }
    StackedProblems part(Range problems) const;
};

/// `PairOperator::reduce` for each problem. Small problems run all at once, with one launch for each term of the
/// kernel. Large ones, and products of different profiles, take their turns.
void batch_sums(const Backends& devices, const Kernel& kernel, Reduction reduction, const StackedProblems& problems,
                const ProgressCallback& progress);

}  // namespace mercer
