#include "solvers/smo/dual_convergence.hpp"

#include <algorithm>
#include <cmath>

namespace mercer {
namespace {

/// The running gradient aims this far inside the tolerance, so that a freshly computed one nearly always meets it too.
constexpr double margin = 0.95;
/// Rounding can keep a fresh gradient from ever meeting a very small tolerance.
constexpr int most_refreshes = 8;
constexpr int most_stages = 12;

/// The violation falls about geometrically, so its logarithm measures progress.
class FractionDone {
public:
    FractionDone(std::span<const DualStatus> first, double tolerance)
        : first_(first.begin(), first.end()), tolerance_(tolerance) {}

    double operator()(std::span<const DualStatus> now) {
        double total = 0;
        for (std::size_t i = 0; i < now.size(); ++i) {
            const double first = first_[i].violation();
            const double left = now[i].violation();
            if (left <= tolerance_ || first <= tolerance_) {
                total += 1;
            } else if (left < first) {
                total += std::log(first / left) / std::log(first / tolerance_);
            }
        }
        return fraction_ = std::max(fraction_, total / static_cast<double>(now.size()));
    }

private:
    std::vector<DualStatus> first_;
    double tolerance_;
    double fraction_ = 0;
};

DualSolution solution_of(const DualStatus& status, const DualSums& sums, const DualOptions& options,
                         double largest_value) {
    const auto level = [&](int g) {
        return sums.free_counts[g] > 0 ? sums.free_gradients[g] / sums.free_counts[g] : status.extremes[g].middle();
    };
    DualSolution solution{.levels = {level(0), level(options.groups - 1)},
                          .objective = -(sums.linear + sums.gradient) / 2,
                          .amplitude = largest_value * std::sqrt(sums.squares),
                          .unit = options.largest_unit,
                          .steps = status.steps};
    // Before any step there is no size to go by.
    if (options.size_of != nullptr && solution.amplitude > 0) {
        const double least = 0x1p-40 * solution.amplitude;
        solution.unit = std::min(solution.unit, std::max(options.size_of(solution), least));
    }
    solution.violation = std::max(0.0, status.violation()) / solution.unit;
    return solution;
}

}  // namespace

std::vector<DualSolution> DualConvergence::run(std::span<const Index> steps_taken, const Progress& progress) {
    start(steps_taken);
    FractionDone fraction_done(state_.status(), tolerances_.front());
    // A unit may come from the solution, so each stage solves to the unit that the last one found.
    for (int stage = 1;; ++stage) {
        meet_tolerances([&](std::span<const DualStatus> status, const CatchUp& catch_up) {
            progress(fraction_done(status), catch_up);
        });
        sums_ = state_.add_up();
        std::vector<DualSolution> solutions(sums_.size());
        for (std::size_t i = 0; i < sums_.size(); ++i)
            solutions[i] = solution_of(state_.status()[i], sums_[i], options_, largest_value_);
        if (stage == most_stages || !tighten(solutions)) return solutions;
    }
}

void DualConvergence::start(std::span<const Index> steps_taken) {
    solver_.measure();
    tolerances_.assign(state_.status().size(), options_.tolerance * options_.largest_unit);
    state_.change_status([&](int i, DualStatus& status) {
        // Steps below the rounding of a float64 gradient would wander for ever.
        const double rounding = 0x1p-46 * std::max(status.violation(), std::abs(status.extremes[0].middle()));
        const Index usual_steps =
            std::max<Index>(10'000'000, 100 * state_.communicator().total(state_.layouts()[i].variables()));
        status.goal = std::max(margin * tolerances_[i], rounding);
        status.steps = 0;
        status.most_steps =
            options_.max_steps >= 0 ? std::max<Index>(options_.max_steps - steps_taken[i], 0) : usual_steps;
        status.stalled = false;
    });
}

bool DualConvergence::any_misses() const {
    for (std::size_t i = 0; const DualStatus& status : state_.status()) {
        if (status.violation() > tolerances_[i++] && status.is_working()) return true;
    }
    return false;
}

void DualConvergence::meet_tolerances(const DualRounds::Observer& observe) {
    for (int refresh = 0; refresh < most_refreshes && any_misses(); ++refresh) {
        // Once a fresh gradient has missed a tolerance that the running one met, aim further inside it.
        if (refresh == 1) state_.change_status([](int, DualStatus& status) { status.goal *= 0.7; });
        solver_.advance(observe);
        if (solver_.may_have_drifted()) solver_.refresh_gradient();
        solver_.measure();
    }
}

/// Lowers the tolerances that have proved too large for their solutions. Returns whether that leaves work to do.
bool DualConvergence::tighten(std::span<const DualSolution> solutions) {
    const auto misses_tolerance = [&](const DualSolution& solution) { return solution.violation > options_.tolerance; };
    if (std::ranges::none_of(solutions, misses_tolerance)) return false;
    bool tightened = false;
    state_.change_status([&](int i, DualStatus& status) {
        if (!misses_tolerance(solutions[i]) || status.violation() > tolerances_[i]) return;
        // An inexact solution's size can be far off, so a stage gains a hundredfold at most. Nor does it aim below the
        // rounding of the kernel values, which calls for a higher precision.
        const double rounding = (dtype_ == DType::float32 ? 0x1p-24 : 0x1p-48) * solutions[i].amplitude;
        const double wanted = std::max({0.8 * options_.tolerance * solutions[i].unit, status.violation() / 100,
                                        rounding, 0x1p-46 * std::abs(status.extremes[0].middle())});
        if (wanted >= status.violation()) return;
        tolerances_[i] = wanted;
        status.goal = margin * wanted;
        tightened = true;
    });
    return tightened && any_misses();
}

}  // namespace mercer
