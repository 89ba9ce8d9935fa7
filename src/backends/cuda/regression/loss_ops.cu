// A warp owns a row, and its lanes take every 32nd partner. The warps of a block walk the same partners, which they
// share through the cache. Both kernels are bound by float64 arithmetic.

#include "ops/regression/loss_ops.hpp"

#include "backends/cuda/device/dense_ops.hpp"
#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/device/operators.hpp"

namespace mercer::cuda {
namespace {

constexpr Index partners_per_warp = 1024;

/// Task t is row t % rows against run t / rows of the partners.
template <ProfileShape Shape>
__global__ void weigh_pairs(Profile profile, MatrixView a, MatrixView b, MatrixView weights,
                            MutableMatrixView derivatives, Index tasks, double* totals) {
    const ProfileFunction<Shape, double> phi(profile);
    const int lane = threadIdx.x % warp_size;
    for (Index task = grid_index() / warp_size; task < tasks; task += grid_stride() / warp_size) {
        const Index i = task % a.rows();
        const Range run = piece_at(task / a.rows() * partners_per_warp, partners_per_warp, b.rows());
        double total = 0;
        for (Index j = run.first + lane; j < run.end(); j += warp_size) {
            const double weight = weights.at<double>(i, j);
            double distance = 0;
#pragma unroll 4
            for (Index f = 0; f < a.cols(); ++f) {
                const double step = a.at<double>(i, f) - b.at<double>(j, f);
                distance += step * step;
            }
            total += weight * phi.value(distance);
            derivatives.at<double>(i, j) = weight * phi.derivative(distance);
        }
        total = lane_sum(total);
        if (lane == 0) totals[task] = total;
    }
}

__global__ void rank_rows(const double* scores, const RankedPartners* partners, Range rows, double* losses,
                          double* derivatives) {
    const int lane = threadIdx.x % warp_size;
    for (Index i = rows.first + grid_index() / warp_size; i < rows.end(); i += grid_stride() / warp_size) {
        const auto [lower, higher] = partners[i];
        const double row_score = scores[i];
        double sum = 0;
        double pull = 0;
        double product = 1;
#pragma unroll 2
        for (Index j = lower.first + lane; j < lower.end(); j += warp_size) {
            const PairLoss pair = PairLoss::of(row_score - scores[j]);
            sum += pair.hinge;
            product *= pair.factor;
            pull -= pair.pull;
        }
#pragma unroll 2
        for (Index j = higher.first + lane; j < higher.end(); j += warp_size)
            pull += PairLoss::of(scores[j] - row_score).pull;
        sum = lane_sum(sum + log(product));
        pull = lane_sum(pull);
        if (lane == 0) {
            losses[i] = sum;
            derivatives[i] = pull;
        }
    }
}

class CudaLossOps final : public LossOps {
public:
    explicit CudaLossOps(const Gpu& gpu) : gpu_(gpu) {}

    double weigh_by_derivatives(const Profile& profile, MatrixView a, MatrixView b, MatrixView weights,
                                MutableMatrixView derivatives) const override {
        const OnGpu current(gpu_);
        const Index tasks = a.rows() * divide_up(b.rows(), partners_per_warp);
        const auto totals = allocate_array<double>(gpu_, tasks + 1);
        const auto kernel =
            with_tailed_profile<double>(profile, []<class Shape>(Shape) { return weigh_pairs<Shape::shape>; });
        kernel<<<blocks_for(tasks * warp_size), default_threads, 0, stream()>>>(profile, a, b, weights, derivatives,
                                                                                tasks, totals.get());
        check_launch("differentiating a kernel");
        double* const sum = totals.get() + tasks;
        CudaDenseOps(gpu_).column_dots(MatrixView(totals.get(), tasks, 1), {}, MutableMatrixView(sum, 1, 1));
        double total = 0;
        download(sum, &total, sizeof(total));
        return total;
    }

    void rank_losses(const double* scores, const RankedPartners* partners, Range rows, double* losses,
                     double* derivatives) const override {
        const OnGpu current(gpu_);
        rank_rows<<<blocks_for(rows.count * warp_size), default_threads, 0, stream()>>>(scores, partners, rows, losses,
                                                                                        derivatives);
        check_launch("comparing ranked pairs");
    }

private:
    const Gpu& gpu_;
};

}  // namespace

std::shared_ptr<const LossOps> make_loss_ops(const Gpu& gpu) { return std::make_shared<const CudaLossOps>(gpu); }

}  // namespace mercer::cuda
