#pragma once

#include "core/numeric.hpp"
#include "math/kernel_profile.hpp"

namespace mercer {

/// One factor of a product of kernels, with the points as it sees them.
struct PlainFactor {
    Profile profile;
    MatrixView targets;
    MatrixView sources;
};

/// log Σ_i weights(i, column) Π_f k_f(target, source i), over i = first, first + step, ...
MERCER_PORTABLE double log_sum_of_products(const PlainFactor* factors, Index count, const MatrixView& weights,
                                           Index column, Index target, Index first, Index step) {
    double log_sum = -infinity;
    for (Index i = first; i < weights.rows(); i += step) {
        double term = std::log(weights(i, column));
        for (const PlainFactor* own = factors; own < factors + count; ++own) {
            const double s = distance_between(own->profile.metric, own->targets, target, own->sources, i);
            term += decaying_logarithm(own->profile, s);
        }
        log_sum = log_add(log_sum, term);
    }
    return log_sum;
}

}  // namespace mercer
