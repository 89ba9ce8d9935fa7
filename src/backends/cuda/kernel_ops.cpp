#include "backends/cuda/kernel_ops.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "backends/cuda/elementwise.hpp"
#include "backends/cuda/runtime.hpp"
#include "backends/cuda/statistics.hpp"

namespace mercer::cuda {
namespace {

/// Splits beyond those that few targets need to fill the card. Each costs memory for its partial sums.
constexpr Index usual_splits = 8;

bool uses_hopper_code(const Card& card) {
    const OnCard current(card);
    return std::getenv("MERCER_GENERAL_GPU_CODE") == nullptr && hopper_code_is_loaded();
}

PairJob job_for(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources, Output output) {
    return {.profile = plan.profile,
            .factor = plan.factor,
            .dtype = plan.dtype,
            .output = output,
            .packing = Packing::of(plan.method, plan.dtype, plan.dims),
            .dims = plan.dims,
            .target_count = targets.count,
            .source_count = sources.count,
            .targets = static_cast<const char*>(targets.coordinates.get()),
            .sources = static_cast<const char*>(sources.swapped ? sources.swapped.get() : sources.coordinates.get()),
            .target_factors = targets.norms.get(),
            .source_factors = sources.norms.get()};
}

bool has_few_dims(const PairJob& job) {
    const bool plain_metric = job.profile.metric == Metric::squared || job.profile.metric == Metric::absolute;
    return job.packing.engine == Engine::scalar && job.dtype == DType::float32 && job.packing.dims <= few_dims &&
           plain_metric;
}

Index partial_count(const PairJob& job, Index splits) {
    return Packing::padded(job.target_count) * job.columns * splits;
}

/// The number of splits that ends soonest, when `slots` blocks run at once and each starts with a tile's delay.
int best_splits(const PairJob& job, const PairKernel& kernel, Index slots, Index spare_partials) {
    const Index target_tiles = divide_up(job.target_count, kernel.tile_targets);
    const Index source_tiles = divide_up(job.source_count, kernel.tile_sources);
    const Index to_fill_the_card = std::min(divide_up(8 * slots, target_tiles), spare_partials / partial_count(job, 1));
    const Index most = std::min(source_tiles, std::max(usual_splits, to_fill_the_card));
    // Targets that stream are read once per tile of sources. They stay in cache if few tiles of them run at once.
    // Walks of uneven length are cut finely too, so that no block runs on alone.
    // So is the work of small blocks, which speed up as their neighbours end and so keep no common step.
    const bool uneven = job.symmetric || job.lists.starts != nullptr || kernel.shared_bytes == 0;
    const Index fewest = uneven ? most : std::min(most, job.packing.chunks() > 1 ? usual_splits : 1);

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

CudaKernelOps::CudaKernelOps(const Card& card, Index memory_budget)
    : card_(card), hopper_(uses_hopper_code(card)), spare_partials_(std::min(memory_budget / 256, Index{1} << 24)) {}

std::vector<double> CudaKernelOps::column_means(MatrixView points) const {
    const OnCard current(card_);
    return cuda::column_means(card_, points);
}

Spread CudaKernelOps::spread(MatrixView points, const double* centre) const {
    const OnCard current(card_);
    return cuda::spread(card_, points, centre);
}

void CudaKernelOps::map_features(const Feature* features, MatrixView points, MutableMatrixView mapped) const {
    const OnCard current(card_);
    cuda::map_features(features, points, mapped);
}

void CudaKernelOps::add_pulled_back(const Feature* features, MatrixView points, MatrixView slopes,
                                    MutableMatrixView out) const {
    const OnCard current(card_);
    cuda::add_pulled_back(features, points, slopes, out);
}

bool CudaKernelOps::mutual_sums_pay(const KernelPlan& plan) const {
    // The second direction costs a few instructions a pair, which is all that the fastest kernels spend.
    return plan.method != Method::split_products || plan.dims > 32;
}

Method CudaKernelOps::gaussian_method(DType dtype, Index dims, double reach) const {
    const double allowed = 0.9 * promised_accuracy(dtype);
    if (dtype == DType::float64) {
        // Roundings in a product as large as `reach`, which line up if its terms are equal. The points' factors must
        // stay in range too.
        const double error = (3 + static_cast<double>(dims) / 6) * 0x1p-53 * reach;
        return error <= allowed && reach <= 300 ? Method::products : Method::differences;
    }
    // In units of the product's last place: the dropped low × low term, and what the tensor cores truncate in each
    // of the up to four instructions of a chunk.
    const double units = 2 + static_cast<double>(std::min<Index>(divide_up(dims, 16), 4));
    return units * 0x1p-23 * reach <= allowed ? Method::split_products : Method::differences;
}

Index CudaKernelOps::bytes_per_point(DType dtype, Index dims, Index columns) const {
    const Index width = columns > 1 ? std::max<Index>(columns, columns_at_once) : columns;
    return (round_up(dims, 16) + 1) * size_of(dtype) + (usual_splits * width + columns) * Index{sizeof(double)};
}

PackedPoints CudaKernelOps::pack(const KernelPlan& plan, MatrixView points, RowChoice rows) const {
    const OnCard current(card_);
    return cuda::pack(card_, plan, points, rows);
}

PairKernel CudaKernelOps::prepare(PairJob& job) const {
    const PairKernel kernel = [&] {
        if (has_few_dims(job) && job.output == Output::one_sum) return few_dims_kernel(job);
        if (job.packing.engine == Engine::scalar) {
            return job.dtype == DType::float32 ? scalar_float_kernel(job) : scalar_double_kernel(job);
        }
        if (job.packing.engine == Engine::double_tensor) return double_tensor_kernel(job, hopper_);
        const bool costly_curve = job.profile.curve == Curve::gaussian || job.profile.curve == Curve::sigmoid;
        if (job.dims <= 8 && job.output == Output::one_sum && costly_curve) return short_split_kernel(job);
        return hopper_ ? hopper_split_kernel(job, card_) : split_tensor_kernel(job);
    }();
    if (kernel.shared_bytes > 0) {
        // The limit is the card's, not this launch's, since other threads may launch the same kernel.
        constexpr int static_bytes = 1024;
        check(cudaFuncSetAttribute(kernel.function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   card_.shared_bytes - static_bytes),
              "loading its code");
    }
    int resident = 0;
    check(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel.function, kernel.threads, kernel.shared_bytes),
        "loading its code");
    job.splits = best_splits(job, kernel, Index{std::max(resident, 1)} * card_.multiprocessors, spare_partials_);
    return kernel;
}

CudaKernelOps::Sums CudaKernelOps::start_sums(PairJob job, MatrixView weights) const {
    const PairKernel kernel = prepare(job);
    const Index count = partial_count(job, job.splits);
    Sums sums{
        job, pack_weights(card_, job, weights, job.source_factors),
        job.output == Output::gradient ? allocate_zeros<double>(card_, count) : allocate_array<double>(card_, count)};
    sums.job.extras = static_cast<const char*>(sums.weights.values.get());
    sums.job.partials = sums.partials.get();
    launch(kernel, sums.job);
    return sums;
}

void CudaKernelOps::add_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                             MatrixView weights, MutableMatrixView out, TileLists lists) const {
    if (out.empty() || sources.count == 0) return;
    const OnCard current(card_);
    for (Index first = 0; first < weights.cols(); first += columns_at_once) {
        const Index columns = piece_at(first, columns_at_once, weights.cols()).count;
        PairJob job = job_for(plan, targets, sources, columns == 1 ? Output::one_sum : Output::many_sums);
        job.columns = static_cast<int>(columns);
        job.lists = lists;
        const Sums sums = start_sums(job, weights.col_range(first, columns));
        add_partials(sums.job, sums.weights, out.col_range(first, columns));
    }
}

void CudaKernelOps::add_mutual_sums(const KernelPlan& plan, const WeightedPoints& a, const WeightedPoints& b) const {
    const OnCard current(card_);
    PairJob job = job_for(plan, a.points, b.points, Output::mutual_sum);
    const PackedWeights target_weights = pack_weights(card_, job, a.weights, job.target_factors);
    const auto source_sums = allocate_zeros<unsigned long long>(card_, 2 * Packing::padded(b.points.count));
    job.symmetric = &a.points == &b.points;
    job.target_weights = target_weights.values.get();
    job.source_sums = source_sums.get();
    // Packed weights are under 2 and kernel values at most 1, so a sum stays under 2^62.
    job.fixed_point_scale = std::ldexp(1.0, 60 - std::ilogb(a.points.count));

    const Sums sums = start_sums(job, b.weights);
    add_partials(sums.job, sums.weights, a.sums);
    add_source_sums(sums.job, target_weights, b.sums);
}

void CudaKernelOps::add_log_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                                 MatrixView weights, MutableMatrixView out) const {
    if (out.empty() || sources.count == 0) return;
    const OnCard current(card_);
    // A factored plan's bound keeps its values far from underflow, so a plain sum serves.
    const bool may_underflow = has_tail(plan.profile.curve) && !plan.is_factored();
    for (Index r = 0; r < weights.cols(); ++r) {
        const PairJob job = job_for(plan, targets, sources, may_underflow ? Output::log_sum : Output::one_sum);
        const Sums sums = start_sums(job, weights.col_range(r, 1));
        add_log_partials(sums.job, sums.weights, out.col_range(r, 1));
    }
}

void CudaKernelOps::add_gradients(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                                  MatrixView weights, MutableMatrixView out) const {
    if (out.empty() || sources.count == 0) return;
    const OnCard current(card_);
    PairJob job = job_for(plan, targets, sources, Output::gradient);
    job.factor = plan.gradient_factor();
    job.columns = static_cast<int>(plan.dims);
    const Sums sums = start_sums(job, weights);
    add_partials(sums.job, sums.weights, out, plan.partner(0) != 0);
}

void CudaKernelOps::block(const KernelPlan& plan, const PackedPoints& a, const PackedPoints& b,
                          MutableMatrixView out) const {
    if (out.empty()) return;
    const OnCard current(card_);
    PairJob job = job_for(plan, a, b, Output::block);
    job.extras = static_cast<const char*>(b.norms.get());
    job.out = out.data();
    job.out_stride = out.row_stride();
    job.symmetric = &a == &b;
    const PairKernel kernel = prepare(job);
    launch(kernel, job);
}

}  // namespace mercer::cuda
