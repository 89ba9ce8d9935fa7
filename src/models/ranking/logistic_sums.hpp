#pragma once

#include <array>
#include <cmath>

#include "core/numeric.hpp"

// The logistic loss of a pair as a short sum of exponentials, each of which is a factor for one score times a factor
// for the other. With q = e^-d for their difference d, the loss is log(1 + q), and minus its derivative is the pull:
//
//     q / (1 + q) ≈ Σ_k a_k q^k,    log(1 + q) ≈ Σ_k a_k q^k / k,    k = 1, ..., 20.
//
// The a_k accelerate the alternating series by a Chebyshev polynomial P, in the manner of Cohen, Rodriguez Villegas and
// Zagier: the pull is multiplied by 1 - P(q) / P(-1), which is within 6e-15 of 1 for every d ≥ -1/8.

namespace mercer {

/// A score, on a grid of cells.
struct GriddedScore {
    /// Scores need to be in order only to within this.
    static constexpr double cell_width = 0.125;

    double edge;    ///< The lower edge of its cell.
    double offset;  ///< From there.
    double factor;  ///< e^-offset

    static double edge_of(double score) { return std::floor(score / cell_width) * cell_width; }
    static GriddedScore of(double score) {
        const double edge = edge_of(score);
        return {edge, score - edge, std::exp(edge - score)};
    }
};

/// What a sweep over the cells, upwards or downwards, keeps of the scores that it has passed. Below, d is how far a
/// passed score lies behind the one given, which must be in the cell that the sweep has reached.
template <bool Upwards>
class LogisticSums {
public:
    void move_to(double edge) {
        if (edge == edge_) return;
        const double step = std::abs(edge - edge_);
        edge_ = edge;
        if (count_ == 0) return;
        distances_ += static_cast<double>(count_) * step;
        const Series decays = powers_of(std::exp(-step));
        for (int k = 0; k < terms; ++k) {
            const double moment = moments_[k] * decays[k];
            moments_[k] = moment < 1e-100 ? 0 : moment;  // Subnormal numbers are slow.
        }
    }

    void add(const GriddedScore& score) {
        const Series powers = powers_of(Upwards ? 1 / score.factor : score.factor);
        for (int k = 0; k < terms; ++k) moments_[k] += powers[k];
        distances_ -= ahead(score);
        ++count_;
    }

    /// Takes in the scores of a sweep that began where this one stands.
    void append(const LogisticSums& later) {
        move_to(later.edge_);
        for (int k = 0; k < terms; ++k) moments_[k] += later.moments_[k];
        distances_ += later.distances_;
        count_ += later.count_;
    }

    Index count() const { return count_; }
    /// Σ d.
    double distances_to(const GriddedScore& score) const {
        return distances_ + static_cast<double>(count_) * ahead(score);
    }

    struct Totals {
        double loss;  ///< Σ log(1 + e^-d)
        double pull;  ///< Σ 1 / (1 + e^d)
    };
    Totals at(const GriddedScore& score) const {
        static constexpr Series of_pull = coefficients(false);
        static constexpr Series of_loss = coefficients(true);
        const Series powers = powers_of(Upwards ? score.factor : 1 / score.factor);
        double loss = 0;
        double pull = 0;
#pragma omp simd reduction(+ : loss, pull)
        for (int k = 0; k < terms; ++k) {
            loss += of_loss[k] * (powers[k] * moments_[k]);
            pull += of_pull[k] * (powers[k] * moments_[k]);
        }
        return {loss, pull};
    }

private:
    static constexpr int terms = 20;
    using Series = std::array<double, terms>;

    static double ahead(const GriddedScore& score) { return Upwards ? score.offset : -score.offset; }

    /// x, x², ..., in four independent chains.
    static Series powers_of(double x) {
        Series powers = {x, x * x, x * x * x, x * x * (x * x)};
        for (int k = 4; k < terms; ++k) powers[k] = powers[k - 4] * powers[3];
        return powers;
    }

    /// P(q) = T_20(1 - 2 q / Q) = Σ c_m (-q)^m, and |a_k| is the fraction of Σ c_m that has m ≥ k.
    static constexpr Series coefficients(bool integrated) {
        constexpr double largest_q = 1.134;  // e^cell_width
        std::array<double, terms + 1> c = {1};
        for (int m = 0; m < terms; ++m) {
            c[m + 1] = c[m] * (terms + m) * (terms - m) / ((2 * m + 1) * (2 * m + 2)) * 4 / largest_q;
        }
        for (int m = terms; m > 0; --m) c[m - 1] += c[m];
        Series a = {};
        for (int k = 1; k <= terms; ++k) a[k - 1] = (k % 2 == 1 ? c[k] : -c[k]) / c[0] / (integrated ? k : 1);
        return a;
    }

    Series moments_ = {};  ///< Σ e^(-k d), for d from the edge.
    double distances_ = 0;
    double edge_ = 0;
    Index count_ = 0;
};

}  // namespace mercer
