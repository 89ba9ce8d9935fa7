#pragma once

#include <array>
#include <span>
#include <vector>

namespace mercer {

/// The places of the weights that are not 0, with the two signs interleaved so that their running sum stays near 0.
/// A weighted sum of similar values then never grows large, and neither do its rounding errors.
inline std::vector<int> balanced_order(std::span<const double> weights) {
    std::array<std::vector<int>, 2> by_sign;
    for (int i = static_cast<int>(weights.size()); i-- > 0;) {
        if (weights[i] != 0) by_sign[weights[i] > 0 ? 0 : 1].push_back(i);
    }
    std::vector<int> order;
    for (double sum = 0; !by_sign[0].empty() || !by_sign[1].empty(); sum += weights[order.back()]) {
        std::vector<int>& next = by_sign[by_sign[0].empty() || (sum > 0 && !by_sign[1].empty()) ? 1 : 0];
        order.push_back(next.back());
        next.pop_back();
    }
    return order;
}

}  // namespace mercer
