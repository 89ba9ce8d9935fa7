#include "solvers/linear/preconditioner_choice.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string_view>

#include "core/checks.hpp"
#include "solvers/linear/distant_correlation.hpp"
#include "solvers/linear/kernel_inverse.hpp"
#include "solvers/linear/local_regression.hpp"
#include "solvers/linear/low_rank_preconditioner.hpp"
#include "solvers/linear/slices.hpp"
#include "solvers/linear/vecchia_preconditioner.hpp"

namespace mercer {
namespace {

constexpr Index sampled_points = 64;
constexpr Index fewest_neighbours = 16;
constexpr Index most_neighbours = 128;
constexpr Index rank_under_vecchia = 256;

struct VecchiaPlan {
    Index neighbours = 0;  ///< 0 for none.
    double cost = infinity;
    Index rank = 0;
    /// Whether a plan lost only by its error at long range, which a low-rank part can take up.
    bool misses_smooth_part = false;
};

/// What a solve would cost under each preconditioner, in the multiply-adds of a kernel sum, from a few random points.
/// The formulas for the steps are fitted to solves to 1e-4, with Gaussian and Matérn kernels in 2 to 10 dimensions.
class Forecast {
public:
    Forecast(const KernelSystem& system, Index columns, const ProgressCallback& progress)
        : system_(system),
          ranks_(system.ranks()),
          vectors_(system.vectors().whole()),
          poll_(staying_at(progress, 0)),
          n_(static_cast<double>(system.size())),
          step_(n_ * n_ * operations_per_pair(system.kernel(), system.points().cols(), columns) / ranks_.size()),
          columns_(static_cast<double>(columns)),
          shuffled_(system.shuffled()) {}

    /// The rest's largest eigenvalue is about its trace over the rank, and the steps go with the root of that over the
    /// noise. The cost is 0 where there is no telling, which leaves the diagnosis to the preconditioner itself.
    double low_rank_cost(Index rank) const {
        const auto r = static_cast<double>(std::max<Index>(rank, 1));
        const double rest = ranks_.max_of(unexplained(static_cast<Index>(r)));
        const double steps = 2 + 5.5 * std::sqrt(rest / system_.least_noise() * n_ / r);
        return std::isfinite(steps) ? 4 * n_ * r * r / ranks_.size() + steps * step_ : 0;
    }

    /// The cheapest on top of this rank, if it costs less than `best`. The steps go with the divergence of P from A,
    /// per point, which shows in what twice the neighbours would take off the log variance. That hides an error that is
    /// small but shared by distant points. Its eigenvalues grow with n, so it sets a second bound on the steps.
    VecchiaPlan best_vecchia(Index rank, VecchiaPlan best) const {
        constexpr double most_steps = 300;
        constexpr double most_gain_by_doubling = 3;
        const auto r = static_cast<double>(rank);
        const auto building = [&](Index k) {
            return n_ *
                   (LocalRegression::operations(vectors_.backend(), system_.kernel(), shuffled_, k, rank) + 3 * r * r);
        };
        const double step = step_ + 2 * n_ * operations_per_row(rank, static_cast<Index>(columns_));
        // Even the fewest steps must pay for the features that this forecast takes.
        if (rank > 0 &&
            (building(fewest_neighbours) + 4 * step >= best.cost / 2 || !has_room_for(fewest_neighbours, rank)))
            return best;
        const Matrix noise = vectors_.filled(1, 1, system_.least_noise());
        const Matrix features = system_.nystrom_features(shuffled_, rank, poll_);
        const LocalRegression local(vectors_.backend(), system_.kernel(), shuffled_, repeated(noise, system_.size(), 1),
                                    features);
        double least_steps = 1;
        LocalRegression::Result coarse = local.at(targets(), fewest_neighbours, Among::others, poll_);
        for (Index k = fewest_neighbours; k <= most_neighbours && has_room_for(k, rank); k *= 2) {
            const auto would_win = [&](double steps) {
                return steps <= most_steps && building(k) + steps * step < best.cost;
            };
            if (building(k) + least_steps * step >= best.cost) break;
            const LocalRegression::Result fine = local.at(targets(), 2 * k, Among::others, poll_);
            double steps = 4 + 1500 * std::abs(mean_log_variance(coarse) - mean_log_variance(fine));
            if (!std::isfinite(steps)) break;
            least_steps = steps / most_gain_by_doubling;
            if (would_win(steps)) {
                const double correlation =
                    ranks_.max_of(distant_correlation(system_, shuffled_, features, coarse, poll_));
                steps = std::max(steps, 5 * std::pow(n_ * correlation, 0.7));
                best.misses_smooth_part = !would_win(steps);
            }
            if (would_win(steps)) best = {k, building(k) + steps * step, rank};
            coarse = fine;
        }
        return best;
    }

private:
    /// None is a landmark, at which a low-rank part would leave nothing to explain.
    MatrixView targets() const { return shuffled_.view().row_range(0, std::min(sampled_points, system_.size())); }

    /// The mean variance that is left at the targets, given the values at `rank` other points.
    double unexplained(Index rank) const {
        const std::shared_ptr<const KernelSystem> landmarks = system_.landmarks(rank);
        Matrix rest = kernel_diagonal(vectors_, system_.kernel(), targets());
        Matrix rows = vectors_.empty(sampled_points, rank);
        landmarks->kernel_rows(targets(), rows.mutable_view(), poll_);
        try {
            direct_inverse(landmarks, poll_)->condition(rows.mutable_view(), rest.mutable_view(), 0, poll_);
        } catch (const IllConditioned&) {
            return infinity;
        }
        return std::max(vectors_.sums(rest).front(), 0.0) / sampled_points;
    }

    double mean_log_variance(const LocalRegression::Result& regressions) const {
        double sum = 0;
        for (const double variance : vectors_.values_of(regressions.variances))
            sum += std::log(variance + system_.least_noise());
        return ranks_.sum_of(sum) / static_cast<double>(targets().rows() * ranks_.size());
    }

    bool has_room_for(Index k, Index rank) const {
        const Index bytes =
            system_.size() * (k * VecchiaPreconditioner::bytes_per_entry + 2 * rank * Index{sizeof(double)}) +
            LocalRegression::bytes(2 * k);
        return ranks_.all(bytes <= vectors_.backend().memory_budget() / 4 * 3);
    }

    const KernelSystem& system_;
    const Communicator& ranks_;
    Vectors vectors_;
    ProgressCallback poll_;
    double n_;
    double step_;
    double columns_;
    Matrix shuffled_;
};

/// No neighbours for the low-rank preconditioner alone.
VecchiaPlan plan_for(const KernelSystem& system, Index columns, Index rank, const ProgressCallback& progress) {
    const char* setting = std::getenv("MERCER_PRECONDITIONER");
    const std::string_view forced = setting == nullptr ? "" : setting;
    require(forced.empty() || forced == "nystrom" || forced == "vecchia" || forced == "both",
            "MERCER_PRECONDITIONER must be nystrom, vecchia or both, not '{}'", forced);
    const Index rank_below = std::min(rank_under_vecchia, system.size() / 8);
    if (forced == "vecchia" || forced == "both") {
        const Index given = forced == "both" ? rank_below : 0;
        return Forecast(system, columns, progress).best_vecchia(given, {fewest_neighbours, infinity, given});
    }
    if (forced == "nystrom" || 2 * (rank + sampled_points) > system.size()) return {};
    // With next to no noise a residual says little of the error, and only the low-rank factor can show that it is
    // enough.
    if (system.least_noise() < 1e-8 * system.amplitude()) return {};
    const Forecast forecast(system, columns, progress);
    // The factor stops growing once it explains the kernel, so a lower rank that does so has the true cost.
    VecchiaPlan plan = forecast.best_vecchia(0, {.cost = forecast.low_rank_cost(rank / 4)});
    if (plan.neighbours == 0 && !plan.misses_smooth_part) return {};
    plan = forecast.best_vecchia(rank_below, plan);
    return plan.cost < forecast.low_rank_cost(rank) ? plan : VecchiaPlan();
}

}  // namespace

std::unique_ptr<Preconditioner> choose_preconditioner(const KernelSystem& system, Index columns,
                                                      const ProgressCallback& progress) {
    const Index rank = LowRankPreconditioner::affordable_rank(system, columns);
    if (const VecchiaPlan plan = plan_for(system, columns, rank, progress); plan.neighbours > 0)
        return std::make_unique<VecchiaPreconditioner>(system, plan.neighbours, plan.rank, progress);

    auto low_rank = std::make_unique<LowRankPreconditioner>(system, rank, progress);
    // The condition number of P⁻¹A is at least their ratio, and the steps go with its root.
    constexpr double hopeless_ratio = 2e4;
    if (low_rank->unexplained() <= hopeless_ratio * system.least_noise()) return low_rank;
    throw IllConditioned(
        fmt::format("{:.3g} on the diagonal is too small for conjugate gradients, which need about {:.1g} or more here",
                    system.least_noise(), low_rank->unexplained() / 1000));
}

}  // namespace mercer
