#include "backends/cuda/pairs/far_rows.hpp"

#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_partition.cuh>

#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/device/operators.hpp"
#include "ops/device/tasks.hpp"

namespace mercer::cuda {
namespace {

struct IsNear {
    MatrixView thresholds;
    double largest_norm;

    __device__ bool operator()(Index i) const {
        return thresholds(guard_slot(i), 0) <= largest_norm && isfinite(thresholds(guard_slot(i) + Packing::group, 0));
    }
};

/// The rows of one side: those near the centre, and then the far ones.
class Partition {
public:
    Partition(const Gpu& gpu, const PackedPoints& points, DType dtype, double largest_norm)
        : order_(allocate_array<Index>(gpu, points.count)), count_(points.count) {
        const IsNear is_near{{points.thresholds.get(), dtype, 2 * Packing::padded(count_), 1, 1, 1}, largest_norm};
        const auto counter = allocate_array<Index>(gpu, 1);
        std::size_t bytes = 0;
        const auto partition = [&](void* scratch) {
            check(cub::DevicePartition::If(scratch, bytes, thrust::counting_iterator<Index>(0), order_.get(),
                                           counter.get(), count_, is_near, stream()),
                  "finding far rows");
        };
        partition(nullptr);  // This only sets `bytes`.
        partition(allocate(gpu, static_cast<Index>(bytes)).get());
        download(counter.get(), &near_, sizeof(near_));
    }

    const Index* order() const { return order_.get(); }
    RowChoice near() const { return {near_, order()}; }
    RowChoice far() const { return {count_ - near_, order() + near_}; }
    bool has_few_far() const { return 8 * far().count <= count_; }

private:
    std::shared_ptr<Index> order_;
    Index count_;
    Index near_ = 0;
};

}  // namespace

bool try_sums_with_far_rows_aside(const CudaKernelOps& kernels, const Gpu& gpu, Index spare_bytes,
                                  const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                                  MatrixView weights, MutableMatrixView out) {
    // Sorting and packing again take about as long as a millisecond's work, or a thousand pairs for each point.
    const double pairs = static_cast<double>(targets.count) * static_cast<double>(sources.count);
    const bool repays = pairs * static_cast<double>(std::max<Index>(plan.dims, 32)) >= 3e10 &&
                        std::min(targets.count, sources.count) >= 4000;
    const Index bytes = (targets.count + sources.count) * (plan.dims * size_of(plan.dtype) + (weights.cols() + 2) * 8);
    if (!plan.is_guarded() || plan.profile.shape != ProfileShape::gaussian || targets.list || sources.list || !repays ||
        bytes > spare_bytes) {
        return false;
    }

    // Up to this norm the factored form's larger error is harmless too, and its factors are in range.
    const double error_ratio = kernels.product_errors(plan.dtype, plan.dims).factored / plan.guard.error;
    const double largest_norm = std::min(plan.guard.harmless_norms[0] / error_ratio, 200 / plan.profile.gain);
    const Partition to(gpu, targets, plan.dtype, largest_norm);
    if (!to.has_few_far()) return false;
    const Partition from(gpu, sources, plan.dtype, largest_norm);
    if (!from.has_few_far()) return false;

    const auto sum_memory = allocate_zeros<double>(gpu, targets.count * out.cols());
    const auto weight_memory = allocate_array<double>(gpu, sources.count * out.cols());
    const MutableMatrixView sums(sum_memory.get(), targets.count, out.cols());
    const MutableMatrixView sorted_weights(weight_memory.get(), sources.count, out.cols());
    run_task(tasks::GatherRows{weights, from.order(), sorted_weights});
    const auto add = [&](const KernelPlan& part_plan, RowChoice rows, RowChoice columns) {
        if (columns.count == 0) return;
        kernels.add_sums(
            part_plan, kernels.pack(part_plan, targets.points, rows), kernels.pack(part_plan, sources.points, columns),
            sorted_weights.row_range(columns.list - from.order(), columns.count), sums.row_range(0, rows.count), {});
    };

    KernelPlan factored = plan;
    factored.guard = {};
    factored.stretch *= std::sqrt(plan.profile.gain);
    add(factored, to.near(), from.near());
    add(plan, to.near(), from.far());
    kernels.add_sums(plan, kernels.pack(plan, targets.points, to.far()), sources, weights,
                     sums.row_range(to.near().count, to.far().count), {});
    run_task(tasks::ScatterAddRows{sums, to.order(), out});
    return true;
}

}  // namespace mercer::cuda
