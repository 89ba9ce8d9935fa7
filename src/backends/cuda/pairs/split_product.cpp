#include "backends/cuda/pairs/split_product.hpp"

#include <cmath>

#include "ops/pairs/block_ops.hpp"

namespace mercer::cuda {
namespace {

/// Measuring and packing cost a fixed time, and for each row as much as some hundreds of the library's columns.
bool repays_packing(MatrixView in, MatrixView weights) {
    return in.cols() >= 128 && weights.cols() >= 512 && in.rows() * in.cols() * weights.cols() >= 10'000'000'000;
}

/// Stretches the longest row to between 2^14 and 2^15, which float16 still holds.
KernelPlan plan_for(MatrixView rows, double longest) {
    return {.profile = {.metric = Metric::product, .shape = ProfileShape::linear},
            .method = Method::split_products,
            .dtype = DType::float32,
            .dims = rows.cols(),
            .stretch = std::ldexp(1.0, 14 - std::ilogb(longest))};
}

}  // namespace

bool try_split_product(const CudaKernelOps& kernels, MatrixView in, MatrixView weights, MutableMatrixView out) {
    if (!kernels.can_split(in.dtype()) || !repays_packing(in, weights)) return false;
    const MatrixView units = transposed(weights);
    const double longest_row = std::sqrt(kernels.spread(in, nullptr).largest);
    const double longest_unit = std::sqrt(kernels.spread(units, nullptr).largest);
    // The two parts lose what lies under 2^-39 of the longest row. That must stay under the last place of a sum of 1.
    const double largest_sum = longest_row * longest_unit;
    if (!(largest_sum > 0x1p-40 && largest_sum < 0x1p15)) return false;

    KernelPlan plan = plan_for(in, longest_row);
    const KernelPlan unit_plan = plan_for(units, longest_unit);
    plan.profile.gain = 1 / (plan.stretch * unit_plan.stretch);
    kernels.block(plan, kernels.pack(plan, in, {in.rows()}), kernels.pack(unit_plan, units, {units.rows()}), out);
    return true;
}

}  // namespace mercer::cuda
