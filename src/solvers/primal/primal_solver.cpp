#include "solvers/primal/primal_solver.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "solvers/primal/newton_system.hpp"
#include "solvers/primal/objective_bounds.hpp"
#include "solvers/primal/smoothed_term.hpp"

namespace mercer {
namespace {

// The first σ of a loss, over the size of a residual, puts that residual on the curved part of Huber's function. That
// of an L1 penalty is for features of unit size.
constexpr double first_loss_sigma = 0.5;
constexpr double first_penalty_sigma = 5;
constexpr double sigma_growth = 3;
constexpr double l1_damping = 0.01;

/// The weighted mean of |target|, which is the size of a residual at the start.
double residual_unit(const Communicator& ranks, const PrimalProblems& problems) {
    if (problems.classes.count > 0) return 1;
    std::array<double, 2> sums{};
    for (std::size_t i = 0; i < problems.targets.size(); ++i) {
        const double weight = problems.weights.empty() ? 1 : problems.weights[i];
        sums[0] += weight * std::abs(problems.targets[i]);
        sums[1] += weight;
    }
    ranks.sum(sums);
    return sums[0] > 0 ? sums[0] / sums[1] : 1;
}

class PrimalSolver {
public:
    PrimalSolver(const DesignMatrix& x, const PrimalProblems& problems, const PrimalOptions& options)
        : x_(x),
          problems_(problems),
          options_(options),
          is_l1_(!problems.is_penalty_squared),
          count_(std::max<Index>(problems.classes.count, 1)),
          vectors_(Vectors::in_step(x.backend(), x.ranks())),
          targets_(x.backend(), problems.targets),
          weights_(x.backend(), problems.weights),
          positive_weights_(x.backend(), problems.positive_weights),
          sigma_scales_(x.backend(), is_l1_ ? x.cols() : 0, count_),
          loss_(Vectors(x.backend(), &x.ranks()), loss_term(), first_loss_sigma / residual_unit(x.ranks(), problems),
                x.local_rows(), count_),
          penalty_(vectors_, penalty_term(), first_penalty_sigma, x.cols(), count_),
          system_(x, count_, options.has_room_for_factors),
          gradient_(x.backend(), x.cols(), count_),
          direction_(x.backend(), x.cols(), count_),
          row_direction_(x.backend(), x.local_rows(), count_),
          bounds_(count_) {}

    PrimalSolution solve() {
        if (is_l1_) scale_sigmas();
        for (Problems live = unfinished(first_problems(count_)); live.any();) {
            const Problems moved = live;
            for (; live.any(); live = unfinished(live)) step(live);
            // The objective is checked afresh. That fails if an L1 penalty's kink was too wide, so it narrows.
            if (is_l1_) penalty_.snap_to_kink(moved);
            penalty_.sharpen(moved, sigma_growth * sigma_growth);
            x_.multiply(penalty_.points(), first_problems(count_), loss_.points());
            live = unfinished(moved);
        }
        return {vectors_.values_of(transposed(penalty_.points().view())),
                std::ranges::max(bounds_, {}, &ObjectiveBounds::steps).steps(), largest_gap()};
    }

private:
    tasks::IntervalTerm loss_term() const {
        return {.is_squared = problems_.is_loss_squared,
                .factor = problems_.c,
                .targets = targets_.data(),
                .epsilon = problems_.epsilon,
                .first_class = problems_.classes.count > 0 ? problems_.classes.first : -1,
                .weights = problems_.weights.empty() ? nullptr : weights_.data(),
                .positive_weights = positive_weights_.data()};
    }

    tasks::IntervalTerm penalty_term() const {
        if (is_l1_) return {.is_squared = false, .sigma_scales = sigma_scales_, .damping = l1_damping};
        return {.is_squared = true, .factor = 0.5};
    }

    /// Each weight's σ follows its feature's root mean square, so that the units of the features do not matter.
    void scale_sigmas() {
        constexpr double for_unused_features = 1e-100;
        // At w = 0 a row's curvature is twice its loss.
        const std::vector<TermSums> losses = loss_.measure(first_problems(count_));
        PerProblem factors{};
        for (Index k = 0; k < count_; ++k) factors[k] = losses[k].value > 0 ? 0.5 / losses[k].value : 0;
        x_.normal_diagonal(loss_.curvatures(), sigma_scales_);
        std::ranges::for_each(vectors_.sums(sigma_scales_), require_no_overflow);
        vectors_.combine_columns(factors, sigma_scales_, PerProblem(), sigma_scales_);
        vectors_.apply(Rule::root, sigma_scales_, sigma_scales_, sigma_scales_);
        vectors_.apply(Rule::larger, sigma_scales_, vectors_.filled(1, 1, for_unused_features), sigma_scales_);
    }

    /// Finds the bounds of these problems, and returns those that need another step, whose gradients it sets.
    Problems unfinished(Problems live) {
        losses_ = loss_.measure(live);
        penalties_ = penalty_.measure(first_problems(count_));  // Every Hessian keeps a ridge to divide by.
        for (Index k = 0; k < count_; ++k) {
            if (live[k]) bounds_[k].set_value(losses_[k].value + penalties_[k].value);
            live[k] = live[k] && bounds_[k].gap() > options_.tol;
        }
        if (live.none()) return live;

        x_.multiply_transposed(loss_.derivatives(), gradient_);
        const std::vector<double> norms = is_l1_ ? largest_magnitudes(gradient_) : vectors_.dots(gradient_, gradient_);
        vectors_.combine(1, penalty_.derivatives(), 1, gradient_);
        for (Index k = 0; k < count_; ++k) {
            if (!live[k]) continue;
            ObjectiveBounds& bounds = bounds_[k];
            bounds.add_lower_bound(dual_objective(losses_[k], norms[k]));
            live[k] = bounds.gap() > options_.tol && bounds.steps() < options_.max_steps && !bounds.has_stalled();
        }
        if (largest_gap() > options_.tol) done_ = std::max(done_, std::log(largest_gap()) / std::log(options_.tol));
        options_.progress(done_);
        return live;
    }

    double largest_gap() const { return std::ranges::max(bounds_, {}, &ObjectiveBounds::gap).gap(); }

    /// At θ a, for the best θ that is feasible. `norm` is |Xᵀa|², or for an L1 penalty its largest element.
    double dual_objective(const TermSums& loss, double norm) const {
        const double quadratic = loss.squares + (is_l1_ ? 0 : norm / 2);
        const double most = is_l1_ ? 1 / norm : problems_.is_loss_squared ? infinity : 1;
        const double theta = loss.support < 0 ? std::min(-loss.support / (2 * quadratic), most) : 0;
        return -theta * (loss.support + theta * quadratic);
    }

    std::vector<double> largest_magnitudes(MatrixView columns) const {
        const std::vector<double> values = vectors_.values_of(transposed(columns));
        std::vector<double> largest(count_);
        for (Index k = 0; k < count_; ++k) {
            for (const double value : std::span(values).subspan(k * columns.rows(), columns.rows()))
                largest[k] = std::max(largest[k], std::abs(value));
        }
        x_.ranks().max(largest);
        return largest;
    }

    void step(Problems live) {
        Hessians hessians{loss_.curvatures(), penalty_.curvatures(), {}};
        std::ranges::transform(losses_, hessians.curved_rows.begin(), &TermSums::curved);
        system_.solve(hessians, gradient_, live, direction_);
        x_.multiply(direction_, live, row_direction_);
        const std::vector<double> start_derivatives = vectors_.dots(gradient_, direction_);
        const PerProblem lengths = search_line(start_derivatives, live);
        penalty_.move(direction_, lengths);
        loss_.move(row_direction_, lengths);

        constexpr double short_length = 0.1;
        Problems blocked;
        Problems solved;
        for (Index k = 0; k < count_; ++k) {
            if (!live[k]) continue;
            bounds_[k].count_step(-start_derivatives[k] * lengths[k] / 2);
            const bool has_few_rows = losses_[k].curved < static_cast<double>(x_.cols());
            blocked[k] = (lengths[k] < short_length || has_few_rows) && !has_changed_sigma_[k];
            solved[k] =
                !blocked[k] && is_smoothed_problem_solved(k, -start_derivatives[k] * std::max(lengths[k], 1.0) / 2);
        }
        if (blocked.any()) soften(blocked);
        if (solved.any()) sharpen(solved);
        has_changed_sigma_ |= blocked | solved;
    }

    /// Along a direction the derivative is piecewise linear. Newton's method finds its root, within a bracket.
    PerProblem search_line(const std::vector<double>& start_derivatives, Problems live) const {
        constexpr int most_trials = 60;
        constexpr double derivative_tol = 0.05;
        PerProblem lengths{};
        PerProblem low{};
        PerProblem high{};
        high.fill(infinity);
        for (Index k = 0; k < count_; ++k) {
            live[k] = live[k] && start_derivatives[k] < 0;
            lengths[k] = live[k] ? 1 : 0;
        }
        for (int trial = 1; live.any(); ++trial) {
            x_.poll();
            const std::vector<Derivatives> losses = loss_.differentiate_along(row_direction_, lengths, live);
            const std::vector<Derivatives> penalties = penalty_.differentiate_along(direction_, lengths, live);
            for (Index k = 0; k < count_; ++k) {
                const double derivative = losses[k].first + penalties[k].first;
                if (std::abs(derivative) <= -derivative_tol * start_derivatives[k]) live.reset(k);
                if (!live[k]) continue;
                (derivative < 0 ? low : high)[k] = lengths[k];
                const double newton = lengths[k] - derivative / (losses[k].second + penalties[k].second);
                const double fallback = high[k] == infinity ? 2 * low[k] : (low[k] + high[k]) / 2;
                lengths[k] = newton > low[k] && newton < high[k] ? newton : fallback;
                if (trial == most_trials) {
                    lengths[k] = low[k];
                    live.reset(k);
                }
            }
        }
        return lengths;
    }

    /// Whether the smoothing matters, and Newton's step promised little beside the multipliers' (Rockafellar's rule).
    bool is_smoothed_problem_solved(Index k, double promised) const {
        constexpr double little = 0.03;
        return slack(k) > options_.tol / 2 * bounds_[k].value() &&
               promised <= little * (losses_[k].shift + penalties_[k].shift);
    }

    double slack(Index k) const { return losses_[k].slack + penalties_[k].slack; }

    /// Moves on to the next smoothed problems. A larger σ makes them harder, so it is only for a term whose slack
    /// counts, and only if the last update gained little.
    void sharpen(Problems solved) {
        constexpr double enough_gain = 0.3;
        const auto advance = [&](SmoothedTerm& term, const std::vector<TermSums>& sums) {
            term.update_multipliers(solved);
            Problems lags = solved;
            for (Index k = 0; k < count_; ++k)
                lags[k] = lags[k] && 10 * sums[k].slack > slack(k) && slack(k) > enough_gain * last_slacks_[k];
            term.sharpen(lags, sigma_growth);
        };
        advance(loss_, losses_);
        advance(penalty_, penalties_);
        for (Index k = 0; k < count_; ++k) {
            if (solved[k]) last_slacks_[k] = slack(k);
        }
    }

    /// Where a row's curvature dwarfs the penalty's, as with separable rows and a large C, each step ends at the first
    /// few rows that it meets, and conjugate gradients overlook the directions that only the penalty curves. The loss
    /// then goes on from a smaller σ, even if it is squared.
    void soften(Problems blocked) {
        constexpr double easy_ratio = 300;
        x_.normal_diagonal(loss_.curvatures(), direction_);
        if (is_l1_) vectors_.apply(Rule::quotient, direction_, sigma_scales_, direction_);
        const std::vector<double> traces = vectors_.sums(direction_);
        for (Index k = 0; k < count_; ++k) {
            const double ratio = traces[k] / losses_[k].curved / (is_l1_ ? penalty_.sigma(k) : 1);
            const double curvature = problems_.is_loss_squared ? 2 : loss_.sigma(k);
            if (blocked[k] && ratio > easy_ratio) loss_.soften(k, curvature * easy_ratio / ratio);
        }
    }

    const DesignMatrix& x_;
    const PrimalProblems& problems_;
    const PrimalOptions& options_;
    bool is_l1_;
    Index count_;
    Vectors vectors_;  ///< For those with a row for each feature.
    DeviceArray<double> targets_;
    DeviceArray<double> weights_;
    DeviceArray<double> positive_weights_;
    ColumnMatrix sigma_scales_;
    SmoothedTerm loss_;     ///< Its points are X w.
    SmoothedTerm penalty_;  ///< Its points are w.
    NewtonSystem system_;
    ColumnMatrix gradient_;
    ColumnMatrix direction_;
    ColumnMatrix row_direction_;  ///< X × direction.
    std::vector<TermSums> losses_;
    std::vector<TermSums> penalties_;
    std::vector<ObjectiveBounds> bounds_;
    Problems has_changed_sigma_;
    PerProblem last_slacks_ = {};  ///< At the last update of the multipliers.
    double done_ = 0;
};

}  // namespace

Index primal_bytes(Index local_rows, Index cols) { return (10 * local_rows + 20 * cols) * Index{sizeof(double)}; }

PrimalSolution solve_primal(const DesignMatrix& x, const PrimalProblems& problems, const PrimalOptions& options) {
    return PrimalSolver(x, problems, options).solve();
}

}  // namespace mercer
