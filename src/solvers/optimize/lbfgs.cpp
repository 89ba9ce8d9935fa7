#include "solvers/optimize/lbfgs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <vector>

namespace mercer {
namespace {

/// Wolfe's conditions: a step gains this fraction of what the directional derivative promises, and is
/// lengthened if this much of that derivative is left.
constexpr double least_gain = 1e-4;
constexpr double most_derivative_left = 0.9;
constexpr int most_trials = 20;

void clamp_to_bounds(const Vectors& vectors, const LbfgsOptions& options, MutableMatrixView x) {
    if (options.lower.empty()) return;
    vectors.apply(Rule::larger, x, options.lower, x);
    vectors.apply(Rule::smaller, x, options.upper, x);
}

/// The two-loop recursion for -H g, on the coefficients of the basis, so that only its Gram matrix leaves the device.
std::vector<double> two_loops(MatrixView gram, std::deque<Index> pairs) {
    const auto s = [](Index k) { return 1 + 2 * k; };
    const auto y = [](Index k) { return 2 + 2 * k; };
    std::erase_if(pairs,
                  [&](Index k) { return !(gram(s(k), y(k)) > 1e-8 * std::sqrt(gram(s(k), s(k)) * gram(y(k), y(k)))); });
    std::vector<double> direction(gram.rows());
    const auto dot_with = [&](Index row) {
        return std::inner_product(direction.begin(), direction.end(), &gram.at<double>(row, 0), 0.0);
    };

    direction[0] = -1;
    std::vector<double> alpha(gram.rows());
    for (const Index k : std::views::reverse(pairs)) {
        alpha[k] = dot_with(s(k)) / gram(s(k), y(k));
        direction[y(k)] -= alpha[k];
    }
    // With no curvature to go by, the step has length 1.
    const double scale = pairs.empty()
                             ? 1 / std::sqrt(gram(0, 0))
                             : gram(s(pairs.back()), y(pairs.back())) / gram(y(pairs.back()), y(pairs.back()));
    for (double& coefficient : direction) coefficient *= scale;
    for (const Index k : pairs) direction[s(k)] += alpha[k] - dot_with(y(k)) / gram(s(k), y(k));
    return direction;
}

}  // namespace

struct Lbfgs::Point {
    Matrix x;
    Matrix gradient;
    Evaluation evaluation;

    static Point evaluated(const Vectors& vectors, const Objective& objective, const Matrix& x) {
        Matrix gradient = vectors.empty(x.rows(), 1);
        const Evaluation evaluation = objective(x, gradient.mutable_view());
        return {x, gradient, evaluation};
    }
};

struct Lbfgs::Direction {
    Matrix step;
    double gradient_norm = 0;
    double derivative = 0;
};

Lbfgs::Lbfgs(const Vectors& vectors, Index size, Index memory)
    : vectors_(vectors.whole()), memory_(memory), basis_(vectors.filled(1 + 2 * memory, size, 0)) {}

LbfgsResult Lbfgs::minimise(const Objective& objective, MutableMatrixView x, const LbfgsOptions& options) {
    Point point = Point::evaluated(vectors_, objective, vectors_.copy_of(x));
    LbfgsResult result;
    std::vector<double> values = {point.evaluation.value};
    for (double gained = options.trusts_curvature && !pairs_.empty() ? 0 : infinity;
         std::isfinite(point.evaluation.value);) {
        const Direction direction = direction_from(point, options);
        const double promised = -direction.derivative / 2;
        result.gradient_norm = direction.gradient_norm;
        const bool stalled = options.gain_tol > 0 && values.size() > 3 &&
                             values[values.size() - 4] - values.back() <= point.evaluation.error;
        result.converged = direction.gradient_norm <= options.gradient_tol ||
                           std::max(gained, promised) <= options.gain_tol || stalled;
        if (result.converged || result.iterations >= options.max_iterations) break;

        Point next;
        if (!search_line(objective, point, direction, options, next)) {
            // Either nothing is left to gain, or the curvature misled, and the gradient alone gets a try.
            result.converged = options.gain_tol > 0 && promised <= options.gain_tol + point.evaluation.error;
            if (result.converged || pairs_.empty()) break;
            pairs_.clear();
            continue;
        }
        gained = point.evaluation.value - next.evaluation.value - next.evaluation.error;
        remember(point, next);
        point = next;
        values.push_back(point.evaluation.value);
        ++result.iterations;
        if (options.on_step) options.on_step(result.iterations, point.evaluation.value);
    }
    vectors_.backend().copy(point.x, x);
    result.reached = point.evaluation;
    return result;
}

Lbfgs::Direction Lbfgs::direction_from(const Point& point, const LbfgsOptions& options) const {
    vectors_.backend().copy(transposed(point.gradient.view()), basis_.mutable_view().row_range(0, 1));
    Matrix basis = basis_;
    if (!options.lower.empty()) {
        // A variable is free if a step down the gradient would move it.
        Matrix is_free = vectors_.copy_of(point.x);
        vectors_.combine(-1, point.gradient, 1, is_free.mutable_view());
        clamp_to_bounds(vectors_, options, is_free.mutable_view());
        vectors_.apply(Rule::unequal, is_free, point.x, is_free.mutable_view());
        basis = vectors_.empty(basis_.rows(), basis_.cols());
        vectors_.apply(Rule::product, basis_, transposed(is_free.view()), basis.mutable_view());
    }
    const std::vector<double> gram = vectors_.values_of(vectors_.product(basis, transposed(basis.view())));
    if (gram[0] == 0) return {};
    const std::vector<double> weights = two_loops(MatrixView(gram.data(), basis.rows(), basis.rows()), pairs_);
    return {vectors_.product(transposed(basis.view()), vectors_.column_of(weights)), std::sqrt(gram[0]),
            std::inner_product(weights.begin(), weights.end(), gram.begin(), 0.0)};
}

bool Lbfgs::search_line(const Objective& objective, const Point& from, const Direction& direction,
                        const LbfgsOptions& options, Point& to) const {
    double longest = options.longest_step / std::sqrt(vectors_.dot(direction.step, direction.step));
    double length = std::min(1.0, longest);
    bool found = false;
    Matrix move = vectors_.empty(from.x.rows(), 1);
    for (int trial = 0; trial < most_trials; ++trial) {
        Matrix x = vectors_.copy_of(from.x);
        vectors_.combine(length, direction.step, 1, x.mutable_view());
        clamp_to_bounds(vectors_, options, x.mutable_view());
        vectors_.combine(1, x, 0, move.mutable_view());
        vectors_.combine(-1, from.x, 1, move.mutable_view());
        const double derivative = vectors_.dot(from.gradient, move);
        const Point point = derivative < 0 ? Point::evaluated(vectors_, objective, x) : Point{x, x, {infinity}};

        // Where the change is lost in the values' error, the mean of the two derivatives stands for it.
        const double end_derivative =
            std::isfinite(point.evaluation.value) ? vectors_.dot(point.gradient, move) : infinity;
        double change = point.evaluation.value - from.evaluation.value;
        if (std::abs(change) <= from.evaluation.error) change = (derivative + end_derivative) / 2;
        if (change <= least_gain * derivative && std::isfinite(end_derivative)) {
            to = point;
            found = true;
            if (end_derivative >= most_derivative_left * derivative || length >= longest) break;
            length = std::min(4 * length, longest);
        } else if (found) {
            break;
        } else {
            // The lowest point of the parabola through both values.
            const double fraction = std::isfinite(change) ? derivative / (derivative - change) / 2 : 0.25;
            longest = length *= std::clamp(fraction, 0.1, 0.5);
            if (derivative < 0 && -derivative <= options.gain_tol) break;
        }
    }
    return found;
}

void Lbfgs::remember(const Point& from, const Point& to) {
    Index k = std::ssize(pairs_);
    if (k == memory_) {
        k = pairs_.front();
        pairs_.pop_front();
    }
    pairs_.push_back(k);
    const auto store = [&](Index row, const Matrix& before, const Matrix& after) {
        const MutableMatrixView change = transposed(basis_.mutable_view().row_range(row, 1));
        vectors_.combine(1, after, 0, change);
        vectors_.combine(-1, before, 1, change);
    };
    store(1 + 2 * k, from.x, to.x);
    store(2 + 2 * k, from.gradient, to.gradient);
}

}  // namespace mercer
