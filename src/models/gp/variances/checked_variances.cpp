#include "models/gp/variances/checked_variances.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "core/random.hpp"

namespace mercer {
namespace {

constexpr Index rows_per_check = 32;
/// Checked rows must be within this fraction of the tolerance, for the sake of the others.
constexpr double margin = 0.5;

/// The largest errors of one family's estimators, which fall about as a power of their cost.
class Trend {
public:
    void note(double cost, double error) { before_ = std::exchange(last_, {std::log(cost), std::log(error)}); }

    /// If they fell twice as fast from here on, and at least as the root of the cost. 0 until that is known.
    double best_hope(double cost) const {
        const double slope = (last_.error - before_.error) / (last_.cost - before_.cost);
        if (!std::isfinite(slope)) return 0;
        return std::exp(last_.error + std::min(2 * slope, -0.5) * (std::log(cost) - last_.cost));
    }

private:
    struct Logarithms {
        double cost = 0;
        double error = infinity;
    };

    Logarithms before_;
    Logarithms last_;
};

/// The rows that have been solved, against which estimates are held.
class Checks {
public:
    Checks(const Vectors& vectors, MatrixView rows, double tol, const SolvedVariances& solved)
        : vectors_(vectors), rows_(rows), tol_(tol), solved_(solved) {}

    /// A variance's relative error is twice its root's, so these deviations are good to a tenth of the tolerance.
    void solve(std::span<const Index> places) {
        const std::vector<double> variances = solved_.at(vectors_.rows_of(rows_, places), tol_ / 5);
        for (std::size_t i = 0; i < places.size(); ++i) known_[places[i]] = variances[i];
    }

    /// Solves some random rows, by which estimators are then calibrated and chosen.
    void solve_sample() {
        RandomBits bits;
        sample_ = random_order(rows_.rows(), bits);
        sample_.resize(rows_per_check);
        solve(sample_);
    }

    struct Calibrated {
        VarianceEstimator::Estimate estimate;
        std::vector<double> errors;  ///< Of its deviations at the sample: relative, and in ascending order.
    };

    /// Nyström's estimate is too large by much the same fraction of its doubt at every row, so that is taken off.
    Calibrated calibrated(VarianceEstimator::Family family, const VarianceEstimator::Estimate& raw,
                          const ProgressCallback& progress) const {
        VarianceEstimates found = raw(vectors_.rows_of(rows_, sample_), progress);
        std::vector<double> fractions;
        for (std::size_t i = 0; i < sample_.size(); ++i) {
            const double fraction = (found.values[i] + solved_.noise - known_.at(sample_[i])) / found.doubts[i];
            fractions.push_back(family == VarianceEstimator::Family::nystrom && fraction > 0 ? std::min(fraction, 1.0)
                                                                                             : 0);
        }
        std::ranges::sort(fractions);
        const auto correct = [fraction = fractions[fractions.size() / 2]](VarianceEstimates estimates) {
            for (std::size_t i = 0; i < estimates.values.size(); ++i)
                estimates.values[i] -= std::min(fraction * estimates.doubts[i], estimates.values[i] / 2);
            return estimates;
        };
        std::vector<double> errors = correct(std::move(found)).values;
        for (std::size_t i = 0; i < sample_.size(); ++i) errors[i] = error_at(sample_[i], errors[i]);
        std::ranges::sort(errors);
        return {[raw, correct](MatrixView rows, const ProgressCallback& report) { return correct(raw(rows, report)); },
                errors};
    }

    /// Solves the most doubtful rows, until a whole batch agrees and has less doubt than any row that is known not to.
    /// It gives up before a batch, other than the first, that costs over `limit`.
    bool confirm(const VarianceEstimates& estimates, double limit) {
        const auto doubt = [&](Index place) {
            const double relative = estimates.doubts[place] / (estimates.values[place] + solved_.noise);
            return std::isnan(relative) ? infinity : relative;
        };
        std::vector<Index> order;
        for (Index place = 0; place < rows_.rows(); ++place) {
            if (!known_.contains(place)) order.push_back(place);
        }
        std::ranges::stable_sort(order, std::greater(), doubt);
        for (Range batch; batch.end() < std::ssize(order);) {
            batch = piece_at(batch.end(), std::max(2 * batch.count, rows_per_check), std::ssize(order));
            if (batch.first > 0 && solved_.cost(batch.count) > limit) return false;
            solve(std::span(order).subspan(batch.first, batch.count));
            const auto is_explained = [&](const auto& entry) {
                return agrees(entry.first, estimates.values[entry.first]) ||
                       doubt(entry.first) > doubt(order[batch.first]);
            };
            if (std::ranges::all_of(known_, is_explained)) break;
        }
        return true;
    }

    /// With the noise, and with what is known in place of its estimate.
    std::vector<double> completed(std::vector<double> values) const {
        for (double& value : values) value += solved_.noise;
        for (const auto& [place, variance] : known_) values[place] = variance;
        return values;
    }

private:
    double error_at(Index place, double estimate) const {
        const double known = known_.at(place);
        const double error =
            estimate + solved_.noise == known ? 0 : std::abs(std::sqrt((estimate + solved_.noise) / known) - 1);
        return std::isnan(error) ? infinity : error;
    }
    bool agrees(Index place, double estimate) const { return error_at(place, estimate) <= margin * tol_; }

    const Vectors& vectors_;
    MatrixView rows_;
    double tol_;
    const SolvedVariances& solved_;
    std::vector<Index> sample_;
    std::map<Index, double> known_;
};

}  // namespace

std::vector<double> checked_variances(const KernelSystem& system, LocalVariances& local, MatrixView rows, double tol,
                                      const SolvedVariances& solved, const ProgressCallback& progress) {
    if (rows.rows() <= 8 * rows_per_check) return solved.at(rows, 2 * tol);
    // The estimators that fail cost about as much again as the last that is tried.
    std::vector<VarianceEstimator> estimators = variance_estimators(system, local, rows.rows());
    const auto drop_the_dear = [&] {
        std::erase_if(estimators, [limit = solved.cost(rows.rows()) / 4](const VarianceEstimator& estimator) {
            return estimator.cost > limit;
        });
    };
    drop_the_dear();
    if (estimators.empty()) return solved.at(rows, 2 * tol);

    Checks checks(system.vectors(), rows, tol, solved);
    checks.solve_sample();
    drop_the_dear();  // The solves may have proved cheap.
    const auto confirmed = [&](const VarianceEstimator::Estimate& estimate, double batch_limit) {
        VarianceEstimates estimates = estimate(rows, progress);
        return checks.confirm(estimates, batch_limit) ? checks.completed(std::move(estimates.values))
                                                      : std::vector<double>();
    };
    std::map<VarianceEstimator::Family, Trend> trends;
    const VarianceEstimator* best = nullptr;
    double fewest_misses = 0.25;  // With more, nearly all the rows would be solved anyway.
    for (std::size_t e = 0; e < estimators.size(); ++e) {
        Trend& trend = trends[estimators[e].family];
        if (trend.best_hope(estimators[e].cost) > margin * tol) continue;
        const VarianceEstimator::Estimate raw = estimators[e].prepare(progress);
        if (!raw) continue;
        const auto [estimate, errors] = checks.calibrated(estimators[e].family, raw, progress);
        trend.note(estimators[e].cost, errors[errors.size() * 9 / 10]);
        const double misses = static_cast<double>(errors.end() - std::ranges::upper_bound(errors, margin * tol)) /
                              static_cast<double>(errors.size());
        if (misses <= fewest_misses) {
            best = &estimators[e];
            fewest_misses = misses;
        }
        if (misses > 0) continue;
        // Going on would take the family's next estimator, and another batch to confirm it.
        const auto later = std::span(estimators).subspan(e + 1);
        const auto next = std::ranges::find(later, estimators[e].family, &VarianceEstimator::family);
        std::vector<double> variances =
            confirmed(estimate, next != later.end() ? next->cost + solved.cost(rows_per_check) : infinity);
        if (!variances.empty()) return variances;
    }
    return best != nullptr
               ? confirmed(checks.calibrated(best->family, best->prepare(progress), progress).estimate, infinity)
               : solved.at(rows, 2 * tol);
}

}  // namespace mercer
