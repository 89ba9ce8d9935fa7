#pragma once

#include <cmath>
#include <numbers>

#include "core/numeric.hpp"
#include "math/exp2.hpp"

namespace mercer {

/// With rows sorted by query and then by grade: those of its query that a row should outrank, and be outranked by.
struct RankedPartners {
    Range lower;
    Range higher;
};

/// One preferred pair whose scores differ by d. Its loss is -log sigmoid(d) = hinge + log(factor). The factor lies in
/// [1, 2], so up to `longest_run` pairs can share one logarithm.
struct PairLoss {
    static constexpr Index longest_run = 1000;

    double hinge;
    double factor;
    double pull;  ///< sigmoid(-d): minus the derivative of the loss.

    MERCER_PORTABLE static PairLoss of(double d) {
        const double q = fast_exp2(-std::numbers::log2e * std::abs(d));
        return {d < 0 ? -d : 0, 1 + q, (d < 0 ? 1 : q) / (1 + q)};
    }
};

}  // namespace mercer
