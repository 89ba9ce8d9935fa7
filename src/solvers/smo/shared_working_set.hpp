#pragma once

#include <optional>

#include "solvers/smo/dual_part.hpp"
#include "solvers/smo/dual_state.hpp"

namespace mercer {

/// Runs SMO within a working set that the ranks have put together. Each rank runs the same steps on the same numbers,
/// which spares a second exchange for the result.
class SharedWorkingSet {
public:
    static constexpr int capacity = 1024;

    explicit SharedWorkingSet(int groups) : groups_(groups) {}

    /// Returns the new coefficients, and adds the steps to `status`, which is that of the whole problem. The linear
    /// term of `set` is the gradient.
    std::vector<double> optimise(const RowShard& shard, const DualPart& set, DualStatus& status);

private:
    int groups_;
    Communicator alone_;
    /// A problem with `capacity` variables on each side, of which the set's member i is variable i of its own side.
    std::optional<DualState> state_;
};

}  // namespace mercer
