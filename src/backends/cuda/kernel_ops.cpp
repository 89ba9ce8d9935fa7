#include "backends/cuda/kernel_ops.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "backends/cuda/runtime.hpp"
#include "backends/cuda/statistics.hpp"
#include "backends/cuda/weights.hpp"

namespace mercer::cuda {
namespace {

/// Splits beyond those that few targets need to fill the card. Each costs memory for its partial sums.
constexpr Index usual_splits = 8;

bool uses_hopper_code(const Card& card) {
    const OnCard current(card);
    return std::getenv("MERCER_GENERAL_GPU_CODE") == nullptr && hopper_code_is_loaded();
}

PairJob job_for(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources) {
    return {.profile = plan.profile,
            .method = plan.method,
            .dtype = plan.dtype,
            .packing = Packing::of(plan.method, plan.dtype, plan.dims),
            .target_count = targets.count,
            .source_count = sources.count,
            .targets = static_cast<const char*>(targets.coordinates.get()),
            .sources = static_cast<const char*>(sources.coordinates.get()),
            .target_factors = targets.norms.get()};
}

/// The number of splits that ends soonest, when `slots` blocks run at once and each starts with a tile's delay.
int best_splits(const PairJob& job, const PairKernel& kernel, Index slots) {
    const Index target_tiles = divide_up(job.target_count, kernel.tile_targets);
    const Index source_tiles = divide_up(job.source_count, kernel.tile_sources);
    const Index most = std::min(source_tiles, std::max(usual_splits, divide_up(2 * slots, target_tiles)));
    // Targets that stream are read once per tile of sources. They stay in cache if few tiles of them run at once.
    const Index fewest = job.packing.chunks() > 1 || job.symmetric ? std::min(most, usual_splits) : 1;

    const auto duration = [&](Index splits) {
        return divide_up(target_tiles * splits, slots) * (divide_up(source_tiles, splits) + 1);
    };
    Index best = fewest;
    for (Index splits = fewest + 1; splits <= most; ++splits) {
        if (duration(splits) * 100 < duration(best) * 99) best = splits;
    }
    return static_cast<int>(best);
}

void launch(const PairKernel& kernel, PairJob job) {
    const auto blocks = static_cast<unsigned>(divide_up(job.target_count, kernel.tile_targets) * job.splits);
    void* arguments[] = {&job};
    check(cudaLaunchKernel(kernel.function, blocks, kernel.threads, arguments, kernel.shared_bytes, stream()),
          "computing kernel values");
}

}  // namespace

CudaKernelOps::CudaKernelOps(const Card& card) : card_(card), hopper_(uses_hopper_code(card)) {}

std::vector<double> CudaKernelOps::column_means(MatrixView points) const {
    const OnCard current(card_);
    return cuda::column_means(card_, points);
}

Spread CudaKernelOps::spread(MatrixView points, const double* centre) const {
    const OnCard current(card_);
    return cuda::spread(card_, points, centre);
}

Method CudaKernelOps::gaussian_method(DType dtype, Index dims, double reach) const {
    const double allowed = 0.9 * promised_accuracy(dtype);
    if (dtype == DType::float64) {
        // A random walk of roundings in a product as large as `reach`. The points' factors must stay in range too.
        const double error = (3 + std::sqrt(dims) / 2) * 0x1p-53 * reach;
        return error <= allowed && reach <= 400 ? Method::products : Method::differences;
    }
    // In units of the product's last place: the dropped low × low term, and what the tensor cores truncate in each
    // of the up to four instructions of a chunk.
    const double units = 2 + static_cast<double>(std::min<Index>(divide_up(dims, 16), 4));
    return units * 0x1p-23 * reach <= allowed ? Method::split_products : Method::differences;
}

Index CudaKernelOps::bytes_per_point(DType dtype, Index dims, Index columns) const {
    const Index width = columns > 1 ? columns_at_once : columns;
    return (round_up(dims, 16) + 1) * size_of(dtype) + (usual_splits * width + columns) * Index{sizeof(double)};
}

PackedPoints CudaKernelOps::pack(const KernelPlan& plan, MatrixView points, RowChoice rows) const {
    const OnCard current(card_);
    return cuda::pack(card_, plan, points, rows);
}

PairKernel CudaKernelOps::prepare(PairJob& job) const {
    const PairKernel kernel = [&] {
        if (job.packing.engine == Engine::scalar) return scalar_kernel(job);
        if (job.packing.engine == Engine::double_tensor) return double_tensor_kernel(job, hopper_);
        return hopper_ ? hopper_split_kernel(job, card_) : split_tensor_kernel(job);
    }();
    // The limit is the card's, not this launch's, since other threads may launch the same kernel.
    constexpr int static_bytes = 1024;
    check(cudaFuncSetAttribute(kernel.function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               card_.shared_bytes - static_bytes),
          "loading its code");
    int resident = 0;
    check(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel.function, kernel.threads, kernel.shared_bytes),
        "loading its code");
    job.splits = best_splits(job, kernel, Index{std::max(resident, 1)} * card_.multiprocessors);
    return kernel;
}

void CudaKernelOps::add_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                             MatrixView weights, MutableMatrixView out) const {
    if (out.empty() || sources.count == 0) return;
    const OnCard current(card_);
    for (Index first = 0; first < weights.cols(); first += columns_at_once) {
        PairJob job = job_for(plan, targets, sources);
        job.columns = static_cast<int>(piece_at(first, columns_at_once, weights.cols()).count);
        job.output = job.columns == 1 ? Output::one_sum : Output::many_sums;
        const PairKernel kernel = prepare(job);

        const PackedWeights packed =
            pack_weights(card_, job, weights.col_range(first, job.columns), sources.norms.get());
        const auto partials = allocate_array<double>(card_, Packing::padded(targets.count) * job.splits * job.columns);
        job.extras = static_cast<const char*>(packed.values.get());
        job.partials = partials.get();
        launch(kernel, job);
        add_partials(job, packed, out.col_range(first, job.columns));
    }
}

void CudaKernelOps::block(const KernelPlan& plan, const PackedPoints& a, const PackedPoints& b,
                          MutableMatrixView out) const {
    if (out.empty()) return;
    const OnCard current(card_);
    PairJob job = job_for(plan, a, b);
    job.output = Output::block;
    job.extras = static_cast<const char*>(b.norms.get());
    job.out = out.data();
    job.out_stride = out.row_stride();
    job.symmetric = &a == &b;
    const PairKernel kernel = prepare(job);
    launch(kernel, job);
}

}  // namespace mercer::cuda
