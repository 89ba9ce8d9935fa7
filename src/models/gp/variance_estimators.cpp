#include "models/gp/variance_estimators.hpp"

#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "models/gp/spread_neighbours.hpp"
#include "models/host_rows.hpp"
#include "solvers/linear/cholesky.hpp"
#include "solvers/linear/local_regression.hpp"

namespace mercer {
namespace {

using Estimate = VarianceEstimator::Estimate;

/// Runs `work` on `step` rows at a time, with a callback for the progress within them.
void in_pieces(Index rows, Index step, const ProgressCallback& progress,
               const std::function<void(Range, const ProgressCallback&)>& work) {
    for (Index first = 0; first < rows; first += step) {
        const Range piece = piece_at(first, step, rows);
        work(piece, [&](double fraction) {
            progress((static_cast<double>(first) + fraction * static_cast<double>(piece.count)) /
                     static_cast<double>(rows));
        });
    }
}

/// The variance given k neighbours. Its doubt is the difference from that given half as many.
class LocalVariances {
public:
    LocalVariances(const KernelSystem& system, const ProgressCallback& progress)
        : vectors_(system.vectors()),
          regression_(vectors_.backend(), system.kernel(), system.points(), system.noise()),
          neighbours_(vectors_.backend(), regression_.mapped_sources(), progress) {}

    VarianceEstimates operator()(MatrixView rows, Index k, const ProgressCallback& progress) const {
        constexpr Index most_entries = 1 << 24;  // Their lists pass through the host.
        VarianceEstimates found;
        const Index step =
            std::min(rows_at_once(vectors_.backend(), 2 * k * Index{sizeof(Neighbour)}), most_entries / k);
        in_pieces(rows.rows(), step, progress, [&](Range piece, const ProgressCallback& report) {
            const MatrixView targets = rows.row_range(piece.first, piece.count);
            const std::vector<double> coarse = given(targets, k / 2, staying_at(report, 0));
            const std::vector<double> fine = given(targets, k, report);
            for (Index i = 0; i < piece.count; ++i) {
                found.values.push_back(fine[i]);
                found.doubts.push_back(std::abs(coarse[i] - fine[i]));
            }
        });
        return found;
    }

private:
    std::vector<double> given(MatrixView targets, Index k, const ProgressCallback& progress) const {
        const DeviceArray<Index> chosen = neighbours_.of(regression_.mapped(targets), k, staying_at(progress, 0));
        return vectors_.values_of(regression_.on(targets, chosen, k, progress).variances);
    }

    const Vectors& vectors_;
    LocalRegression regression_;
    SpreadNeighbours neighbours_;
};

/// With L Lᵀ the kernel matrix of some random landmarks, a point has the features f = L⁻¹ k(landmarks, point). Under
/// Nyström's approximation its variance is (prior - f·f) + f·(I + Σ_i f_i f_iᵀ / noise_i)⁻¹ f, and the first part,
/// which the landmarks miss, is the doubt. The training rows' features are never all stored.
class NystromVariances {
public:
    /// Empty if a factorisation fails.
    static Estimate of(const KernelSystem& system, Index rank, const ProgressCallback& progress) {
        const ProgressCallback poll = staying_at(progress, 0);
        const std::shared_ptr<const KernelSystem> landmarks = system.landmarks(rank);
        const std::optional<Cholesky> factor = Cholesky::of(system.vectors(), landmarks->stored(poll), poll);
        if (!factor) return nullptr;
        const NystromVariances features(system.vectors(), landmarks, *factor);
        const std::optional<Cholesky> core =
            Cholesky::of(system.vectors(), features.core_of(system, progress), staying_at(progress, 1));
        if (!core) return nullptr;
        return [features, factored = *core](MatrixView rows, const ProgressCallback& report) {
            return features.estimate(factored, rows, report);
        };
    }

private:
    NystromVariances(const Vectors& vectors, std::shared_ptr<const KernelSystem> landmarks, Cholesky factor)
        : vectors_(vectors),
          landmarks_(std::move(landmarks)),
          factor_(std::move(factor)),
          rank_(landmarks_->size()),
          step_(rows_at_once(vectors.backend(), 2 * rank_ * Index{sizeof(double)},
                             static_cast<double>(rank_ * rank_) / 4)) {}

    /// I + Σ_i f_i f_iᵀ / noise_i.
    Matrix core_of(const KernelSystem& system, const ProgressCallback& progress) const {
        Matrix root_noise = vectors_.empty(system.size(), 1);
        vectors_.apply(Rule::root, system.noise(), system.noise(), root_noise.mutable_view());
        Matrix core = vectors_.filled(rank_, rank_, 0);
        vectors_.backend().fill(diagonal_of(core.mutable_view()), 1);
        in_pieces(system.size(), step_, progress, [&](Range piece, const ProgressCallback& report) {
            Matrix features = features_of(system.points().row_range(piece.first, piece.count), report);
            vectors_.apply(Rule::quotient, features, root_noise.view().row_range(piece.first, piece.count),
                           features.mutable_view());
            vectors_.dense().add_gram(1, transposed(features.view()), transposed(core.mutable_view()));
            vectors_.backend().finish();
        });
        return core;
    }

    VarianceEstimates estimate(const Cholesky& core, MatrixView rows, const ProgressCallback& progress) const {
        VarianceEstimates found;
        in_pieces(rows.rows(), step_, progress, [&](Range piece, const ProgressCallback& report) {
            const MatrixView targets = rows.row_range(piece.first, piece.count);
            const std::vector<double> priors =
                vectors_.values_of(kernel_diagonal(vectors_, landmarks_->kernel(), targets));
            Matrix storage = features_of(targets, report);
            const MutableMatrixView features = transposed(storage.mutable_view());
            const std::vector<double> explained = vectors_.dots(features, features);
            core.solve_half(false, features, staying_at(report, 1));
            const std::vector<double> uncertain = vectors_.dots(features, features);
            for (Index i = 0; i < piece.count; ++i) {
                found.doubts.push_back(std::max(priors[i] - explained[i], 0.0));
                found.values.push_back(found.doubts.back() + uncertain[i]);
            }
        });
        return found;
    }

    /// A row for each point.
    Matrix features_of(MatrixView points, const ProgressCallback& progress) const {
        Matrix features = vectors_.empty(points.rows(), rank_);
        landmarks_->kernel_rows(points, features.mutable_view(), staying_at(progress, 0));
        factor_.solve_half(false, transposed(features.mutable_view()), progress);
        return features;
    }

    const Vectors& vectors_;
    std::shared_ptr<const KernelSystem> landmarks_;
    Cholesky factor_;
    Index rank_;
    Index step_;
};

}  // namespace

std::vector<VarianceEstimator> variance_estimators(const KernelSystem& system, Index rows) {
    constexpr Index most_neighbours = 1024;
    const Backend& backend = system.vectors().backend();
    const Index room = backend.memory_budget() / 2;
    const auto m = static_cast<double>(rows);
    std::vector<VarianceEstimator> all;

    const auto local = std::make_shared<std::optional<LocalVariances>>();  // Made once, if at all.
    for (Index k = 32; k <= std::min(most_neighbours, system.size()) && LocalRegression::bytes(k) <= room; k *= 2) {
        all.push_back({m * LocalRegression::operations(system.kernel(), system.points(), k),
                       [&system, local, k](const ProgressCallback& progress) -> Estimate {
                           if (!*local) local->emplace(system, progress);
                           return [local, k](MatrixView targets, const ProgressCallback& report) {
                               return local->value()(targets, k, report);
                           };
                       }});
    }

    // Each rank costs about twice the one before.
    for (Index rank = 128; rank <= system.size() / 2 && 2 * rank * rank * Index{sizeof(double)} <= room;
         rank += rank / 2) {
        const auto r = static_cast<double>(rank);
        const double per_point = r * (3 * r + operations_per_pair(system.kernel(), system.points().cols(), 1));
        all.push_back(
            {(static_cast<double>(system.size()) + m) * per_point, [&system, rank](const ProgressCallback& progress) {
                 return NystromVariances::of(system, rank, progress);
             }});
    }
    std::ranges::stable_sort(all, {}, &VarianceEstimator::cost);
    return all;
}

}  // namespace mercer
