#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "math/ranking_rules.hpp"

namespace mercer {

/// The rows in order of query and then of grade, which makes each row's preferred pairs two runs.
struct Preferences {
    /// Throws `InvalidArgument` unless the grades are finite and `qid` is empty or as long.
    Preferences(std::span<const double> grades, std::span<const std::int64_t> qid);

    std::vector<Index> order;  ///< The rows as given. All the rest counts places in this order.
    std::vector<Range> queries;
    std::vector<RankedPartners> partners;
    Index pairs = 0;
};

}  // namespace mercer
