#pragma once

#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>

#include "math/exp2.hpp"
#include "mercer/network_shape.hpp"

// A network's scalar formulas: activations, losses and the optimisers' updates.

namespace mercer {

/// e^x, held well short of overflow. NaN stays NaN, so that divergence shows.
template <class T>
MERCER_PORTABLE T bounded_exp(T x) {
    constexpr T highest = std::numeric_limits<T>::max_exponent - 8;
    const T exponent = x * std::numbers::log2e_v<T>;
    return fast_exp2(exponent > highest ? highest : exponent);
}

/// For 1 ≤ x < 2^126, where the GPU's quick instruction is good to one unit in the last place.
template <class T>
MERCER_PORTABLE T reciprocal(T x) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<T, float>) {
        asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
        return x;
    } else
#endif
    {
        return 1 / x;
    }
}

template <class T>
MERCER_PORTABLE T logistic(T z) {
    return reciprocal(1 + bounded_exp(-z));
}

template <class T>
MERCER_PORTABLE T activated(Activation activation, T z) {
    if (activation == Activation::tanh) return 2 * logistic(2 * z) - 1;
    if (activation == Activation::logistic) return logistic(z);
    return activation == Activation::relu && z < 0 ? 0 : z;
}

/// The derivative by z, from the activation's value a.
template <class T>
MERCER_PORTABLE T activation_derivative(Activation activation, T a) {
    if (activation == Activation::tanh) return 1 - a * a;
    if (activation == Activation::logistic) return a * (1 - a);
    return activation == Activation::relu && a == 0 ? 0 : 1;
}

/// The link and its loss: half the squared error, half the Poisson deviance, or cross-entropy.
struct Head {
    OutputLink link = OutputLink::identity;
    bool squared = false;  ///< Half the squared error of the probabilities, in place of cross-entropy.
};

/// The outputs of one row. If `Bound` is positive the loop is unrolled that far, so that arrays can stay in registers.
template <int Bound = 0>
struct Outputs {
    int count;

    template <class Use>
    MERCER_PORTABLE void each(const Use& use) const {
        if constexpr (Bound > 0) {
            MERCER_UNROLL
            for (int k = 0; k < Bound; ++k) {
                if (k < count) use(k);
            }
        } else {
            for (int k = 0; k < count; ++k) use(k);
        }
    }
};

/// In place. Returns ln Σ e^z.
template <class T, int Bound>
MERCER_PORTABLE T softmax(Outputs<Bound> outputs, T* z) {
    T largest = z[0];
    outputs.each([&](int k) { largest = z[k] > largest ? z[k] : largest; });
    T sum = 0;
    outputs.each([&](int k) { sum += z[k] = bounded_exp(z[k] - largest); });
    const T normaliser = reciprocal(sum);
    outputs.each([&](int k) { z[k] *= normaliser; });
    return largest + std::log(sum);
}

/// Replaces a row's sums by its answers.
template <class T>
MERCER_PORTABLE void apply_link(OutputLink link, Outputs<> outputs, T* z) {
    if (link == OutputLink::softmax) softmax(outputs, z);
    if (link == OutputLink::logistic) outputs.each([&](int k) { z[k] = logistic(z[k]); });
    if (link == OutputLink::exp) outputs.each([&](int k) { z[k] = bounded_exp(z[k]); });
}

/// The index of the likeliest class. One output stands for two classes.
template <class T>
MERCER_PORTABLE int likeliest(Outputs<> outputs, const T* z) {
    int best = 0;
    outputs.each([&](int k) { best = z[k] > z[best] ? k : best; });
    return outputs.count == 1 && z[0] > 0 ? 1 : best;
}

/// Replaces z by the derivative of the loss for the class with index `label`, and returns that loss.
template <class T, int Bound>
MERCER_PORTABLE T softmax_loss(bool squared, Outputs<Bound> outputs, int label, T* z) {
    const auto truth = [=](int k) { return k == label ? T{1} : T{0}; };
    T true_logit = 0;
    outputs.each([&](int k) { true_logit += truth(k) * z[k]; });
    const T entropy = softmax(outputs, z) - true_logit;
    if (!squared) {
        outputs.each([&](int k) { z[k] -= truth(k); });
        return entropy;
    }
    // With e = p - truth, the derivative is p (e - p·e).
    T loss = 0;
    T mean_error = 0;
    outputs.each([&](int k) {
        loss += (z[k] - truth(k)) * (z[k] - truth(k)) / 2;
        mean_error += z[k] * (z[k] - truth(k));
    });
    outputs.each([&](int k) { z[k] *= z[k] - truth(k) - mean_error; });
    return loss;
}

/// The same for an output with a target y of its own.
template <class T>
MERCER_PORTABLE T output_loss(Head head, T y, T& z) {
    const T sum = z;
    if (head.link == OutputLink::exp) {
        z = bounded_exp(sum) - y;
        return z + (y > 0 ? y * (std::log(y) - sum) : 0);
    }
    const bool linear = head.link == OutputLink::identity;
    const T answer = linear ? sum : logistic(sum);
    z = answer - y;
    if (!linear && !head.squared) return (sum > 0 ? sum : 0) - y * sum + std::log1p(bounded_exp(-std::abs(sum)));
    const T loss = z * z / 2;
    if (!linear) z *= answer * (1 - answer);
    return loss;
}

/// `label` holds the row's weight and then its targets, or for softmax the index of its class. Returns the weighted
/// loss, and replaces z by `factor` times its derivative.
template <class T, int Bound>
MERCER_PORTABLE T score_row(Head head, Outputs<Bound> outputs, const T* label, T factor, T* z) {
    T loss = 0;
    if (head.link == OutputLink::softmax) {
        loss = softmax_loss(head.squared, outputs, static_cast<int>(label[1]), z);
    } else {
        outputs.each([&](int k) { loss += output_loss(head, label[1 + k], z[k]); });
    }
    const T weight = label[0];
    outputs.each([&](int k) { z[k] = weight == 0 ? 0 : factor * weight * z[k]; });
    return weight == 0 ? 0 : weight * loss;
}

/// One step of an optimiser, which keeps `moments` numbers for each weight: plain SGD 0, momentum 1 and Adam 2.
struct StepRule {
    int moments = 0;
    double rate = 0;  ///< For Adam, corrected for the bias of its moments.
    double penalty = 0;
    double momentum = 0;  ///< For Adam, beta_1.
    bool nesterov = false;
    double beta_2 = 0;
    double epsilon = 0;
};

/// Unused weights and their moments decay towards subnormal numbers, on which many CPUs are a hundred times slower.
template <class T>
MERCER_PORTABLE T flushed(T value) {
    constexpr T least = std::numeric_limits<T>::min() * 0x1p20F;
    return std::abs(value) < least ? 0 : value;
}

/// Moves weights[i]. The second row of `moments` starts `stride` after the first.
template <int Moments, class T>
MERCER_PORTABLE void update_weight(const StepRule& rule, T penalty, const T* gradient, Index i, Index stride,
                                   T* weights, T* moments) {
    const T g = gradient[i] + penalty * weights[i];
    const auto rate = static_cast<T>(rule.rate);
    const auto momentum = static_cast<T>(rule.momentum);
    T change = -rate * g;
    if constexpr (Moments == 1) {
        const T velocity = moments[i] = flushed(momentum * moments[i] + change);
        change = rule.nesterov ? momentum * velocity + change : velocity;
    } else if constexpr (Moments == 2) {
        const T mean = moments[i] = flushed(momentum * moments[i] + static_cast<T>(1 - rule.momentum) * g);
        T& square = moments[stride + i];
        square = flushed(static_cast<T>(rule.beta_2) * square + static_cast<T>(1 - rule.beta_2) * g * g);
        change = -rate * mean / (std::sqrt(square) + static_cast<T>(rule.epsilon));
    }
    weights[i] = flushed(weights[i] + change);
}

}  // namespace mercer
