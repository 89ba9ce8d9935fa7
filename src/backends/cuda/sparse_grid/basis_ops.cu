// The passes over single rows and points that surround a product with a grid's functions. All are bound by memory.

#include "ops/sparse_grid/basis_ops.hpp"

#include <bit>

#include "backends/cuda/device/operators.hpp"
#include "backends/cuda/sparse_grid/basis_kernels.cuh"

namespace mercer::cuda {
namespace {

struct CudaBasis final : PreparedBasis {
    std::shared_ptr<const BasisPlan> plan;
    std::shared_ptr<std::int32_t> slot_of_point;
    std::shared_ptr<double> gains;
    std::unique_ptr<const BasisKernels> kernels;
};

__global__ void fill_slots(MatrixView coefficients, const std::int32_t* slot_of_point, const double* gains,
                           MutableMatrixView slots) {
    for (Index p = grid_index(); p < coefficients.rows(); p += grid_stride()) {
        set_element(slots, blockIdx.y, slot_of_point[p], gains[p] * coefficients(p, blockIdx.y));
    }
}

struct Weighing {
    GridBasis basis;
    bool by_subspace;
    double height;
    double growth;
};

/// Also finds `FixedSums::bounds`. Numbers without a sign, NaN among them, are ordered as their bits are.
__global__ void weigh_rows(Weighing how, MatrixView packed, MatrixView values, MutableMatrixView weights,
                           unsigned long long* bounds) {
    unsigned long long largest = 0;
    for (Index j = grid_index(); j < values.rows(); j += grid_stride()) {
        const double weight = values(j, blockIdx.y) * packed(packed.rows() - 1, j);
        const double level_one = level_one_product(how.basis, packed, j);
        set_element(weights, blockIdx.y, j, how.by_subspace ? weight * level_one : weight);
        const double bound = fabs(weight * fmin(how.height, how.growth * level_one));
        largest = max(largest, static_cast<unsigned long long>(__double_as_longlong(bound)));
    }
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
        largest = max(largest, __shfl_xor_sync(all_lanes, largest, distance));
    }
    if (threadIdx.x % warp_size == 0) atomicMax(bounds + blockIdx.y, largest);
}

__global__ void add_totals(FixedSums fixed, DType dtype, const std::int32_t* slot_of_point, const double* gains,
                           double factor, MutableMatrixView sums) {
    for (Index p = grid_index(); p < sums.rows(); p += grid_stride()) {
        sums.at<double>(p, blockIdx.y) += factor * gains[p] * fixed.total(blockIdx.y, slot_of_point[p], dtype);
    }
}

dim3 blocks_by_column(MatrixView view) { return {blocks_for(view.rows()), static_cast<unsigned>(view.cols())}; }

class CudaBasisOps final : public BasisOps {
public:
    explicit CudaBasisOps(const Gpu& gpu) : gpu_(gpu) {}

    std::shared_ptr<const PreparedBasis> prepare(std::shared_ptr<const BasisPlan> plan, DType dtype) const override {
        const OnGpu current(gpu_);
        const auto basis = std::make_shared<CudaBasis>();
        basis->slot_of_point = copy_to_gpu(gpu_, plan->slot_of_point);
        basis->gains = copy_to_gpu(gpu_, plan->gains);
        basis->kernels =
            (plan->form == BasisForm::by_subspace ? make_subspace_kernels : make_point_kernels)(gpu_, *plan, dtype);
        basis->plan = std::move(plan);
        wait();
        return basis;
    }

    void evaluate(const PreparedBasis& basis, MatrixView packed, MatrixView coefficients,
                  MutableMatrixView values) const override {
        const OnGpu current(gpu_);
        const auto& prepared = static_cast<const CudaBasis&>(basis);
        const Index count = prepared.plan->slots;
        const auto slots = allocate_zeros<std::byte>(gpu_, values.cols() * count * size_of(packed.dtype()));
        fill_slots<<<blocks_by_column(coefficients), default_threads, 0, stream()>>>(
            coefficients, prepared.slot_of_point.get(), prepared.gains.get(),
            {slots.get(), packed.dtype(), values.cols(), count, count, 1});
        prepared.kernels->evaluate(packed, slots.get(), values);
        check_launch("evaluating a sparse grid");
    }

    void accumulate(const PreparedBasis& basis, MatrixView packed, MatrixView values, double factor,
                    MutableMatrixView sums) const override {
        const OnGpu current(gpu_);
        const auto& prepared = static_cast<const CudaBasis&>(basis);
        const BasisPlan& plan = *prepared.plan;
        const DType dtype = packed.dtype();
        const Index rows = values.rows();
        const Index columns = values.cols();
        // The bounds, and then the limbs.
        const auto words =
            allocate_zeros<unsigned long long>(gpu_, columns * (1 + plan.slots * FixedSums::limbs_for(dtype)));
        const FixedSums fixed{words.get() + columns, reinterpret_cast<const double*>(words.get()), plan.slots,
                              static_cast<int>(std::bit_width(static_cast<std::uint64_t>(rows)))};
        const auto weights = allocate(gpu_, columns * rows * size_of(dtype));
        weigh_rows<<<blocks_by_column(values), default_threads, 0, stream()>>>(
            {plan.basis, plan.form == BasisForm::by_subspace, plan.height, plan.growth}, packed, values,
            {weights.get(), dtype, columns, rows, rows, 1}, words.get());
        prepared.kernels->accumulate(packed, weights.get(), columns, fixed);
        add_totals<<<blocks_by_column(sums), default_threads, 0, stream()>>>(fixed, dtype, prepared.slot_of_point.get(),
                                                                             prepared.gains.get(), factor, sums);
        check_launch("summing rows onto a sparse grid");
    }

private:
    const Gpu& gpu_;
};

}  // namespace

std::shared_ptr<const BasisOps> make_basis_ops(const Gpu& gpu) { return std::make_shared<const CudaBasisOps>(gpu); }

}  // namespace mercer::cuda
