#include "models/svm/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "core/numeric.hpp"

namespace mercer {
namespace {

struct Example {
    double decision;
    double target;
};

double cross_entropy(std::span<const Example> examples, Sigmoid sigmoid) {
    double loss = 0;
    for (const auto& [decision, target] : examples) {
        const double z = sigmoid.slope * decision + sigmoid.offset;
        loss += (target - 1) * z + std::max(z, 0.0) + std::log1p(std::exp(-std::abs(z)));
    }
    return loss;
}

double mean_size(std::span<const double> errors, double limit) {
    double total = 0;
    double count = 0;
    for (const double error : errors) {
        if (std::abs(error) > limit) continue;
        total += std::abs(error);
        count += 1;
    }
    return total / count;
}

}  // namespace

double Sigmoid::operator()(double decision) const { return 1 / (1 + std::exp(slope * decision + offset)); }

Sigmoid fit_sigmoid(std::span<const double> positives, std::span<const double> negatives) {
    const auto above = static_cast<double>(positives.size());
    const auto below = static_cast<double>(negatives.size());
    std::vector<Example> examples;
    for (const double decision : positives) examples.push_back({decision, (above + 1) / (above + 2)});
    for (const double decision : negatives) examples.push_back({decision, 1 / (below + 2)});

    // Newton's method, halving each step until it gains enough.
    constexpr int most_steps = 100;
    constexpr double flat = 1e-5;
    constexpr double ridge = 1e-12;
    Sigmoid best{0, std::log((below + 1) / (above + 1))};
    double loss = cross_entropy(examples, best);
    for (int step = 0; step < most_steps; ++step) {
        double by_slope = 0;
        double by_offset = 0;
        double slope_slope = ridge;
        double slope_offset = 0;
        double offset_offset = ridge;
        for (const auto& [decision, target] : examples) {
            const double p = best(decision);
            by_slope += decision * (target - p);
            by_offset += target - p;
            slope_slope += decision * decision * p * (1 - p);
            slope_offset += decision * p * (1 - p);
            offset_offset += p * (1 - p);
        }
        if (std::abs(by_slope) < flat && std::abs(by_offset) < flat) break;
        const double determinant = slope_slope * offset_offset - slope_offset * slope_offset;
        const Sigmoid newton{(slope_offset * by_offset - offset_offset * by_slope) / determinant,
                             (slope_offset * by_slope - slope_slope * by_offset) / determinant};
        const double descent = by_slope * newton.slope + by_offset * newton.offset;
        for (int halvings = 0;; ++halvings) {
            if (halvings > 33) return best;
            const double length = std::ldexp(1.0, -halvings);
            const Sigmoid trial{best.slope + length * newton.slope, best.offset + length * newton.offset};
            if (const double trial_loss = cross_entropy(examples, trial); trial_loss < loss + 1e-4 * length * descent) {
                best = trial;
                loss = trial_loss;
                break;
            }
        }
    }
    return best;
}

double fit_laplace_scale(std::span<const double> errors) {
    return mean_size(errors, 5 * std::numbers::sqrt2 * mean_size(errors, infinity));
}

}  // namespace mercer
