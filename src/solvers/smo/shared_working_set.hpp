#pragma once

#include <optional>

#include "solvers/smo/dual_part.hpp"
#include "solvers/smo/dual_state.hpp"

namespace mercer {

/// Optimises within a working set that the ranks have put together. Each rank runs the same steps on the same numbers,
/// which spares a second exchange for the result.
class SharedWorkingSet {
public:
    /// Every rank calls it.
    SharedWorkingSet(const Communicator& ranks, const Backend& backend, int groups);

    const int capacity;

    /// Returns the new coefficients, and records the round in `status`, which is that of the whole problem. The linear
    /// term of `set` is the gradient, and `width` the capacity that it was chosen for.
    std::vector<double> optimise(const RowShard& shard, const DualPart& set, int width, DualStatus& status);

private:
    int groups_;
    Communicator alone_;
    /// A problem with `capacity` variables on each side, of which the set's member i is variable i of its own side.
    std::optional<DualState> state_;
};

}  // namespace mercer
