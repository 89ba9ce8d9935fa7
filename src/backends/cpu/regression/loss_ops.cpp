#include "ops/regression/loss_ops.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "backends/cpu/device/operators.hpp"
#include "backends/cpu/device/simd_targets.hpp"
#include "backends/cpu/linear/row_block.hpp"
#include "core/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/regression/loss_ops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mercer::cpu::HWY_NAMESPACE {

template <ProfileShape Shape>
double weigh_run(const Profile& profile, const double* distances, const double* weights, Index count,
                 double* derivatives) {
    const ProfileFunction<Shape, double> phi(profile);
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (Index j = 0; j < count; ++j) {
        const double value = phi.value(distances[j]);
        const double derivative = phi.derivative(distances[j]);
        total += weights[j] * value;
        derivatives[j] = weights[j] * derivative;
    }
    return total;
}

double weigh_rows(const Profile& profile, MatrixView a, MatrixView b, MatrixView weights,
                  MutableMatrixView derivatives) {
    constexpr Index run = 256;
    const auto weigh = with_tailed_profile<double>(profile, [](auto phi) { return &weigh_run<phi.shape>; });
    double total = 0;
    for (Index first = 0; first < b.rows(); first += run) {
        const Index count = std::min(run, b.rows() - first);
        for (Index i = 0; i < a.rows(); ++i) {
            std::array<double, run> distances{};
            for (Index f = 0; f < a.cols(); ++f) {
                const double coordinate = a.at<double>(i, f);
                const double* others = &b.at<double>(first, f);
                for (Index j = 0; j < count; ++j) distances[j] += (coordinate - others[j]) * (coordinate - others[j]);
            }
            total += weigh(profile, distances.data(), &weights.at<double>(i, first), count,
                           &derivatives.at<double>(i, first));
        }
    }
    return total;
}

void rank_row(const double* scores, Index row, const RankedPartners& partners, double* loss, double* derivative) {
    const double row_score = scores[row];
    double sum = 0;
    double pull = 0;
    double product = 1;
    const Index lower_end = partners.lower.end();
#pragma omp simd reduction(+ : sum, pull) reduction(* : product)
    for (Index j = partners.lower.first; j < lower_end; ++j) {
        sum += PairLoss::of(row_score - scores[j]).hinge;
        product *= PairLoss::of(row_score - scores[j]).factor;
        pull -= PairLoss::of(row_score - scores[j]).pull;
    }
    const Index end = partners.higher.end();
#pragma omp simd reduction(+ : pull)
    for (Index j = partners.higher.first; j < end; ++j) pull += PairLoss::of(scores[j] - row_score).pull;
    *loss = sum + std::log(product);
    *derivative = pull;
}

}  // namespace mercer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mercer::cpu {
namespace {

HWY_EXPORT(weigh_rows);
HWY_EXPORT(rank_row);

class CpuLossOps final : public LossOps {
public:
    explicit CpuLossOps(int threads) : threads_(threads) {}

    double weigh_by_derivatives(const Profile& profile, MatrixView a, MatrixView b, MatrixView weights,
                                MutableMatrixView derivatives) const override {
        const Index grain = std::max<Index>(rows_per_task(b.rows()), 8);
        std::vector<double> partials(divide_up(a.rows(), grain));
        parallel_ranges(threads_, a.rows(), grain, [&](Range rows) {
            partials[rows.first / grain] = HWY_DYNAMIC_DISPATCH(weigh_rows)(
                profile, a.row_range(rows.first, rows.count), b, weights.row_range(rows.first, rows.count),
                derivatives.row_range(rows.first, rows.count));
        });
        return std::accumulate(partials.begin(), partials.end(), 0.0);
    }

    void rank_losses(const double* scores, const RankedPartners* partners, Range rows, double* losses,
                     double* derivatives) const override {
        constexpr Index grain = 256;
        parallel_ranges(threads_, rows.count, grain, [&](Range piece) {
            for (Index i = rows.first + piece.first; i < rows.first + piece.end(); ++i) {
                HWY_DYNAMIC_DISPATCH(rank_row)(scores, i, partners[i], losses + i, derivatives + i);
            }
        });
    }

    std::unique_ptr<const RowBlock> row_block(const Backend& backend, const Samples& x, double bias) const override {
        return std::make_unique<const CpuRowBlock>(backend, x, bias);
    }

private:
    int threads_;
};

}  // namespace

std::shared_ptr<const LossOps> make_loss_ops(int threads) { return std::make_shared<const CpuLossOps>(threads); }

}  // namespace mercer::cpu
#endif
