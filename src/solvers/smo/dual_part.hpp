#pragma once

#include <span>
#include <string>
#include <vector>

#include "ops/svm/row_shard.hpp"
#include "solvers/smo/dual_solver.hpp"

// A dual problem whose rows are sharded, and the parts of it that travel between ranks.

namespace mercer {

/// This rank's rows, cut into segments, and the ranks that have the rest.
struct ShardedSource {
    const Communicator& ranks;
    const RowShard& rows;
    std::span<const Range> segments;
    /// As in `KernelSource`.
    std::function<void()> poll = [] {};
};

/// This rank's variables of one problem.
struct DualShard {
    /// Every rank describes the same problem at the same time.
    static DualShard of(const ShardedSource& source, const DualProblems& problems, Index problem);

    double bound(int variable) const { return terms(0, variable); }
    double linear(int variable) const { return terms(1, variable); }
    double& coefficient(int variable) { return terms.mutable_view().at<double>(2, variable); }

    RowShard rows;
    DualLayout layout;  ///< Over `rows`.
    Matrix terms;       ///< As `DualState` takes them.
};

/// Some variables of a problem, each with its row.
struct DualPart {
    struct Variable {
        double bound = 0;
        double linear = 0;
        double coefficient = 0;
        Index side = 0;
    };

    /// These variables of a shard.
    static DualPart of(const DualShard& shard, std::span<const int> chosen);

    /// Becomes the parts of all the ranks, end to end, in one exchange. `note` goes along, and every rank's is
    /// returned.
    std::vector<std::string> exchange(const Communicator& ranks, std::string_view note = {});

    Index count() const { return std::ssize(variables); }

    std::vector<Variable> variables;
    RowBundle rows;
    Index local_first = 0;  ///< After the exchange: where this rank's variables start.
};

}  // namespace mercer
