#pragma once

#include <span>

#include "mercer/matrix.hpp"

// From decision values to probabilities, by the methods and constants of LIBSVM.

namespace mercer {

/// The probability 1 / (1 + exp(slope × decision + offset)).
struct Sigmoid {
    double slope = 0;
    double offset = 0;

    double operator()(double decision) const;
};

/// Platt's maximum-likelihood fit to the held-out decisions of the rows of each class, with smoothed targets.
Sigmoid fit_sigmoid(std::span<const double> positives, std::span<const double> negatives);

/// The mean size of the errors, leaving out those beyond five deviations.
double fit_laplace_scale(std::span<const double> errors);

}  // namespace mercer
