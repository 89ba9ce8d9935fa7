#pragma once

#include "core/numeric.hpp"
#include "math/features.hpp"
#include "math/kernel_profile.hpp"
#include "math/sparse_pairs.hpp"
#include "ops/device/matrix_tasks.hpp"

namespace mercer::tasks {

/// mapped(i, f) = feature f of point i.
struct MapFeatures {
    const Feature* features;
    MatrixView points;
    MutableMatrixView mapped;

    MERCER_PORTABLE Shape shape() const { return {mapped.rows(), mapped.cols(), 16}; }
    MERCER_PORTABLE void operator()(Index i, Index f) const {
        set_element(mapped, i, f, features[f].value(points(i, features[f].column)));
    }
};

/// The chain rule: out += the gradient by the points' columns, given the gradient by their features.
struct AddPulledBack {
    const Feature* features;
    MatrixView points;
    MatrixView by_features;
    MutableMatrixView out;

    MERCER_PORTABLE Shape shape() const { return {out.rows(), out.cols(), 16}; }
    MERCER_PORTABLE void operator()(Index i, Index k) const {
        // A column's features lie d apart, except that a histogram's two are neighbours.
        const bool paired = features[0].map == Feature::Map::floored;
        const Index first = paired ? 2 * k : k;
        const Index end = paired ? first + 2 : by_features.cols();
        double sum = 0;
        for (Index f = first; f < end; f += paired ? 1 : points.cols()) {
            sum += by_features(i, f) * features[f].derivative(points(i, k));
        }
        set_element(out, i, k, out(i, k) + sum);
    }
};

/// to *= from, for contiguous blocks.
struct MultiplyValues {
    MatrixView from;
    MutableMatrixView to;

    MERCER_PORTABLE Shape shape() const { return {to.rows() * to.cols()}; }
    MERCER_PORTABLE void operator()(Index e, Index /*col*/) const {
        from.dtype() == DType::float32 ? multiply(e, elements<float>(from)[e]) : multiply(e, elements<double>(from)[e]);
    }

    template <class T>
    MERCER_PORTABLE void multiply(Index e, T factor) const {
        if (to.dtype() == DType::float32) {
            elements<float>(to)[e] *= factor;
        } else {
            elements<double>(to)[e] *= factor;
        }
    }
};

/// out(j, r) = log(exp out(j, r) + scale Σ_i exp log_weights(i, r) Π_f k_f(target j, source i)), pair by pair.
struct AddLogSumsOfProducts {
    /// One factor of the product, with the points as it sees them.
    struct Factor {
        Profile profile;
        MatrixView targets;
        MatrixView sources;
    };

    const Factor* factors;
    Index count;
    double scale;
    MatrixView log_weights;
    MutableMatrixView out;

    MERCER_PORTABLE Shape shape() const { return {out.rows(), out.cols(), 64 * log_weights.rows()}; }
    MERCER_PORTABLE double log_sum(Index j, Index r, Index first, Index step) const {
        double sum = -infinity;
        for (Index i = first; i < log_weights.rows(); i += step) {
            double term = log_weights(i, r);
            for (const Factor* factor = factors; factor < factors + count; ++factor) {
                const double s = distance_between(factor->profile.metric, factor->targets, j, factor->sources, i);
                term += decaying_logarithm(factor->profile, s);
            }
            sum = log_add(sum, term);
        }
        return sum;
    }
    MERCER_PORTABLE void store(Index j, Index r, double sum) const {
        set_element(out, j, r, log_add(out(j, r), std::log(scale) + sum));
    }
};

/// out += points × vectors, for sparse points that are listed by point. `vectors` is float64.
struct AddSparseProducts {
    SparseLists points;
    MatrixView vectors;
    MutableMatrixView out;

    MERCER_PORTABLE Shape shape() const { return {out.rows(), out.cols(), 64}; }
    MERCER_PORTABLE void operator()(Index i, Index r) const {
        double sum = 0;
        for (Index e = points.starts[i]; e < points.starts[i + 1]; ++e)
            sum += points.values[e] * vectors.at<double>(points.keys[e], r);
        set_element(out, i, r, out(i, r) + sum);
    }
};

}  // namespace mercer::tasks
