#include "models/gp/variances/variance_estimators.hpp"

#include <algorithm>
#include <cmath>

#include "models/gp/variances/local_variances.hpp"
#include "models/host_rows.hpp"
#include "solvers/linear/cholesky.hpp"

namespace mercer {
namespace {

using Estimate = VarianceEstimator::Estimate;

/// With K the kernel matrix of some random landmarks, and k a point's values at them, Nyström's approximation gives the
/// point the variance (prior - k·K⁻¹k) + k·(K + Σ_i k_i k_iᵀ / noise_i)⁻¹ k. The first part, which the landmarks miss,
/// is the doubt. Each set of landmarks begins with the one before, so only the new rows of the sum are computed.
class NystromVariances {
public:
    explicit NystromVariances(const KernelSystem& system) : system_(system), vectors_(system.vectors()) {
        const double amplitude = system.amplitude();
        rounding_ = 1024 * epsilon_of(DType::float64) * static_cast<double>(system.size()) * amplitude * amplitude /
                    system.least_noise();
    }

    /// Where the sum's rounding would count beside the noise, it is made of L⁻¹ k, for L Lᵀ = K, at twice the cost.
    bool whitens() const { return rounding_ > 1e-3 * system_.least_noise(); }

    /// Empty if a factorisation fails. It must not outlive this.
    Estimate of_rank(Index rank, const ProgressCallback& progress) {
        const ProgressCallback poll = staying_at(progress, 0);
        const std::shared_ptr<const KernelSystem> points = system_.landmarks(rank);
        const std::optional<Cholesky> factor = Cholesky::of(vectors_, points->stored(poll), poll);
        if (!factor) return nullptr;
        const Landmarks landmarks{points, *factor};
        if (rank > sum_.rows()) extend_sum(landmarks, progress);

        Matrix matrix = whitens() ? vectors_.filled(rank, rank, 0) : points->stored(staying_at(progress, 1));
        vectors_.combine(whitens() ? 1 : rounding_, vectors_.filled(1, 1, 1), 1, diagonal_of(matrix.mutable_view()));
        vectors_.combine(1, sum_.view().row_range(0, rank).col_range(0, rank), 1, matrix.mutable_view());
        const std::optional<Cholesky> core = Cholesky::of(vectors_, std::move(matrix), staying_at(progress, 1));
        if (!core) return nullptr;
        return [this, landmarks, factored = *core](MatrixView rows, const ProgressCallback& report) {
            return estimate(landmarks, factored, rows, report);
        };
    }

private:
    struct Landmarks {
        std::shared_ptr<const KernelSystem> points;
        Cholesky factor;
    };

    Index rows_per_piece(Index rank) const {
        return rows_at_once(vectors_.backend(), 2 * rank * Index{sizeof(double)}, static_cast<double>(rank * rank) / 4);
    }

    void extend_sum(const Landmarks& landmarks, const ProgressCallback& progress) {
        const Index rank = landmarks.points->size();
        const Index known = sum_.rows();
        Matrix root_noise = vectors_.empty(system_.size(), 1);
        vectors_.apply(Rule::root, system_.noise(), system_.noise(), root_noise.mutable_view());
        Matrix sum = vectors_.filled(rank, rank, 0);
        if (known > 0) vectors_.combine(1, sum_, 0, sum.mutable_view().row_range(0, known).col_range(0, known));
        const MutableMatrixView new_rows = transposed(sum.mutable_view()).row_range(known, rank - known);
        in_pieces(system_.size(), rows_per_piece(rank), progress, [&](Range piece, const ProgressCallback& report) {
            Matrix storage = vectors_.empty(piece.count, rank);
            const MutableMatrixView values = transposed(storage.mutable_view());
            landmarks.points->kernel_rows(system_.points().row_range(piece.first, piece.count), storage.mutable_view(),
                                          staying_at(report, 0));
            if (whitens()) landmarks.factor.solve_half(false, values, report);
            vectors_.apply(Rule::quotient, storage, root_noise.view().row_range(piece.first, piece.count),
                           storage.mutable_view());
            const MatrixView added = values.row_range(known, rank - known);
            if (known > 0)
                vectors_.dense().multiply(1, added, storage.view().col_range(0, known), 1,
                                          new_rows.col_range(0, known));
            vectors_.dense().add_gram(1, added, new_rows.col_range(known, rank - known));
            vectors_.backend().finish();
        });
        sum_ = sum;
    }

    VarianceEstimates estimate(const Landmarks& landmarks, const Cholesky& core, MatrixView rows,
                               const ProgressCallback& progress) const {
        const Index rank = landmarks.points->size();
        VarianceEstimates found;
        in_pieces(rows.rows(), rows_per_piece(rank), progress, [&](Range piece, const ProgressCallback& report) {
            const MatrixView targets = rows.row_range(piece.first, piece.count);
            const std::vector<double> priors = vectors_.values_of(kernel_diagonal(vectors_, system_.kernel(), targets));
            Matrix storage = vectors_.empty(piece.count, rank);
            const MutableMatrixView values = transposed(storage.mutable_view());
            landmarks.points->kernel_rows(targets, storage.mutable_view(), staying_at(report, 0));
            landmarks.factor.solve_half(false, values, report);
            const std::vector<double> explained = vectors_.dots(values, values);
            if (!whitens()) landmarks.points->kernel_rows(targets, storage.mutable_view(), staying_at(report, 1));
            core.solve_half(false, values, staying_at(report, 1));
            const std::vector<double> uncertain = vectors_.dots(values, values);
            for (Index i = 0; i < piece.count; ++i) {
                found.doubts.push_back(std::max(priors[i] - explained[i], 0.0));
                found.values.push_back(found.doubts.back() + uncertain[i]);
            }
        });
        return found;
    }

    const KernelSystem& system_;
    const Vectors& vectors_;
    double rounding_;  ///< The norm of the sum's rounding errors, roughly.
    Matrix sum_;       ///< Its upper triangle, for the most landmarks so far.
};

}  // namespace

std::vector<VarianceEstimator> variance_estimators(const KernelSystem& system, LocalVariances& local, Index rows) {
    const auto m = static_cast<double>(rows);
    std::vector<VarianceEstimator> all;
    for (Index k = 32; local.has_room_for(k); k *= 2) {
        all.push_back({VarianceEstimator::Family::neighbours,
                       m * LocalRegression::operations(system.vectors().backend(), system.kernel(), system.points(), k),
                       [&local, k](const ProgressCallback& /*progress*/) -> Estimate {
                           return [&local, k](MatrixView targets, const ProgressCallback& report) {
                               return local.estimated(targets, k, report);
                           };
                       }});
    }

    // Each rank costs about twice the one before.
    const auto nystrom = std::make_shared<NystromVariances>(system);
    const double points = static_cast<double>(system.size()) * (nystrom->whitens() ? 0.8 : 0.3) + m;
    const Index room = system.vectors().backend().memory_budget() / 4 * 3;
    for (Index rank = 128; rank <= system.size() / 2 && 3 * rank * rank * Index{sizeof(double)} <= room;
         rank += rank / 2) {
        const auto r = static_cast<double>(rank);
        const double per_point = r * (3 * r + operations_per_pair(system.kernel(), system.points().cols(), 1));
        all.push_back({VarianceEstimator::Family::nystrom, points * per_point,
                       [nystrom, rank](const ProgressCallback& progress) { return nystrom->of_rank(rank, progress); }});
    }
    std::ranges::stable_sort(all, {}, &VarianceEstimator::cost);
    return all;
}

}  // namespace mercer
