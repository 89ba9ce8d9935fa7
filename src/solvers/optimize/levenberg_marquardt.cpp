#include "solvers/optimize/levenberg_marquardt.hpp"

#include <algorithm>
#include <cmath>

namespace mercer {

LevenbergMarquardtResult levenberg_marquardt(const Vectors& vectors, const LeastSquares& problem, MutableMatrixView x,
                                             const LevenbergMarquardtOptions& options) {
    constexpr int small_gains_to_stop = 3;
    constexpr double step_tol = 0.05;
    constexpr Index most_products = 40;
    Matrix point = vectors.copy_of(x);
    Linearisation here = problem(point);
    LevenbergMarquardtResult result;

    // The first damping is a small fraction of the curvature along the gradient.
    Matrix ascent = vectors.empty(x.rows(), 1);
    here.normal(here.gradient, ascent.mutable_view());
    double damping = 1e-3 * vectors.dot(here.gradient, ascent) / vectors.dot(here.gradient, here.gradient);
    double growth = 2;
    const LinearSystem damped{[&](MatrixView in, MutableMatrixView out) {
        here.normal(in, out);
        vectors.combine(damping, in, 1, out);
        if (options.on_product) options.on_product(result.iterations);
    }};

    result.converged = !(damping > 0);
    for (int small_gains = 0; !result.converged && result.iterations < options.max_iterations; ++result.iterations) {
        const CgResult solved = conjugate_gradients(vectors, damped, here.gradient, ascent.mutable_view(),
                                                    {.tol = step_tol, .max_steps = most_products});
        // For the step -a, the linear model gains g·a - a·JᵀJ a / 2, where JᵀJ a = g - residual - damping a.
        const double promised = (vectors.dot(ascent, here.gradient) + vectors.dot(ascent, solved.residuals) +
                                 damping * vectors.dot(ascent, ascent)) /
                                2;
        Matrix trial = vectors.copy_of(point);
        vectors.combine(-1, ascent, 1, trial.mutable_view());
        Linearisation there = problem(trial);
        const double gained = here.loss - there.loss;
        if (!(gained > 0)) {
            result.converged = promised <= 1e-14 * here.loss;
            damping *= growth;
            growth *= 2;
            continue;
        }
        // Nielsen's rule: less damping the better the model foretold the gain.
        damping *= std::max(1.0 / 3, 1 - std::pow(2 * gained / promised - 1, 3));
        growth = 2;
        result.gain = gained / here.loss;
        small_gains = result.gain < options.tol ? small_gains + 1 : 0;
        result.converged = small_gains == small_gains_to_stop;
        here = std::move(there);
        point = trial;
    }
    vectors.backend().copy(point, x);
    return result;
}

}  // namespace mercer
