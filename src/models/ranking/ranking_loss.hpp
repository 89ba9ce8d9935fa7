#pragma once

#include <functional>
#include <optional>

#include "models/ranking/swept_pairs.hpp"
#include "ops/device/vectors.hpp"

namespace mercer {

/// Σ log(1 + exp(s_j - s_i)) over the pairs in which i is preferred to j, in time linear in the rows. The device visits
/// each pair of a short query, and the host sweeps the long ones.
class RankingLoss {
public:
    /// `preferences` must outlive this.
    RankingLoss(const Vectors& vectors, const Preferences& preferences, const std::function<void()>& poll);

    /// The multiply-adds that one evaluation asks of the device.
    static double operations(const Preferences& preferences);

    /// Returns the loss, which is not finite unless the scores are, and sets its derivatives by them. Both are one
    /// contiguous float64 column on the device.
    double evaluate(MatrixView scores, MutableMatrixView derivatives);

private:
    Vectors vectors_;
    DeviceArray<RankedPartners> partners_;  ///< A row of a long query has none. Empty if all queries are long.
    std::optional<SweptPairs> long_queries_;
    std::vector<double> host_scores_;
    std::vector<double> host_derivatives_;
    std::function<void()> poll_;
};

}  // namespace mercer
