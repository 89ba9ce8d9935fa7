#include "backends/cuda/pairs/kernel_ops.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/pairs/far_rows.hpp"

namespace mercer::cuda {
namespace {

/// Splits beyond those that few targets need to fill the GPU. Each costs memory for its partial sums.
constexpr Index usual_splits = 8;

bool uses_hopper_code(const Gpu& gpu) {
    const OnGpu current(gpu);
    return gpu.architecture == 90 && std::getenv("MERCER_GENERAL_GPU_CODE") == nullptr && hopper_code_is_loaded();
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
            .target_thresholds = static_cast<const char*>(targets.thresholds.get()),
            .source_thresholds = static_cast<const char*>(sources.thresholds.get()),
            .original_targets = targets.originals(),
            .original_sources = sources.originals(),
            .stretch = plan.stretch,
            .source_factors = sources.norms.get()};
}

/// The kernel for few dimensions that does this job, or null.
auto* few_dims_choice(const PairJob& job) {
    const bool is_squared = job.profile.metric == Metric::squared;
    const bool is_float32 = job.dtype == DType::float32;
    decltype(few_dims_kernel)* choice = nullptr;
    if (job.packing.engine != Engine::scalar || job.packing.dims > few_dims) return choice;
    if (is_float32 && job.output == Output::one_sum) {
        if (is_squared || job.profile.metric == Metric::absolute) choice = few_dims_kernel;
    } else if (job.output == (is_float32 ? Output::log_sum : Output::one_sum)) {
        if (is_squared && job.profile.shape <= ProfileShape::matern52) choice = few_dims_matern_kernel;
    }
    return choice;
}

Index partial_count(const PairJob& job, Index splits) {
    return Packing::padded(job.target_count) * job.partial_columns() * splits;
}

/// The number of splits with which the job finishes soonest, when `slots` blocks run at once and each starts with a
/// tile's delay.
int best_splits(const PairJob& job, const PairKernel& kernel, Index slots, Index spare_partials) {
    const Index target_tiles = divide_up(job.target_count, kernel.tile_targets);
    const Index source_tiles = divide_up(job.source_count, kernel.tile_sources);
    const Index to_fill_the_gpu = std::min(divide_up(8 * slots, target_tiles), spare_partials / partial_count(job, 1));
    const Index most = std::min(source_tiles, std::max(usual_splits, to_fill_the_gpu));
    // Targets that stream are read once per tile of sources. They stay in cache if few tiles of them run at once.
    // Walks of uneven length are cut finely too, so that no block runs on alone.
    // So is the work of small blocks, which speed up as their neighbours end and so keep no common step.
    const bool uneven =
        job.symmetric || job.lists.starts != nullptr || kernel.shared_bytes == 0 || few_dims_choice(job) != nullptr;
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

CudaKernelOps::CudaKernelOps(const Gpu& gpu, Index memory_budget)
    : gpu_(gpu),
      hopper_(uses_hopper_code(gpu)),
      spare_bytes_(memory_budget / 8),
      spare_partials_(std::min(memory_budget / 256, Index{1} << 24)) {}

bool CudaKernelOps::mutual_sums_pay(const KernelPlan& plan) const {
    // The second direction costs a few instructions a pair, which is all that the fastest kernels spend.
    return plan.method != Method::split_products || plan.dims > 32 ||
           (plan.is_guarded() && plan.profile.shape != ProfileShape::gaussian);
}

bool CudaKernelOps::stored_blocks_pay(DType dtype, Index columns) const {
    return dtype == DType::float64 && columns > 2 * columns_at_once;
}

ProductErrors CudaKernelOps::product_errors(DType dtype, Index dims) const {
    const double epsilon = epsilon_of(dtype);
    ProductErrors errors;
    if (dtype == DType::float64) {
        errors = {Method::products, (norm_error + addition_error(dims)) * epsilon};
        errors.guarded = errors.factored;
    } else {
        errors = {Method::split_products, three_product_error(core(), dims) * epsilon,
                  four_product_error(dims) * epsilon};
    }
    constexpr Index fewest_guarded_dims = 7;
    if (dims < fewest_guarded_dims) errors.guarded = infinity;
    return errors;
}

Index CudaKernelOps::bytes_per_point(DType dtype, Index dims, Index columns) const {
    const Index width = columns > 1 ? std::max<Index>(columns, columns_at_once) : columns;
    return (round_up(dims, 16) + 3) * size_of(dtype) + (usual_splits * width + columns + 1) * Index{sizeof(double)};
}

PackedPoints CudaKernelOps::pack(const KernelPlan& plan, MatrixView points, RowChoice rows) const {
    const OnGpu current(gpu_);
    // Where no power multiplies a product's error, each coordinate may keep its own digits.
    SplitGrid grid = decays(plan.profile.shape) || plan.profile.degree > 1 ? SplitGrid::for_three_products(core())
                                                                           : SplitGrid::none();
    if (plan.is_guarded()) grid = SplitGrid::for_four_products();
    return cuda::pack(gpu_, plan, grid, points, rows);
}

PairKernel CudaKernelOps::prepare(PairJob& job) const {
    PairKernel kernel = [&] {
        if (job.output == Output::wide_sums) return wide_kernel(job);
        if (job.output == Output::screen) return screen_kernel(job, gpu_, hopper_);
        if (auto* const chosen = few_dims_choice(job)) return chosen(job);
        if (job.packing.engine == Engine::scalar) {
            return job.dtype == DType::float32 ? scalar_float_kernel(job) : scalar_double_kernel(job);
        }
        if (job.packing.engine == Engine::double_tensor) {
            return job.is_guarded() ? double_guarded_kernel(job) : double_tensor_kernel(job, hopper_);
        }
        if (job.is_guarded()) return hopper_ ? hopper_guarded_kernel(job, gpu_) : split_tensor_kernel(job);
        const bool costly_profile =
            job.profile.shape == ProfileShape::gaussian || job.profile.shape == ProfileShape::sigmoid;
        if (job.dims <= 8 && job.output == Output::one_sum && costly_profile) return short_split_kernel(job);
        return hopper_ ? hopper_split_kernel(job, gpu_) : split_tensor_kernel(job);
    }();
    if (gpu_.runs_turing_code()) kernel.shared_bytes -= kernel.second_buffer_bytes;
    if (kernel.shared_bytes > 0) {
        // The limit is the GPU's, not this launch's, since other threads may launch the same kernel.
        constexpr int static_bytes = 2048;
        check(cudaFuncSetAttribute(kernel.function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   gpu_.shared_bytes - static_bytes),
              "loading its code");
    }
    int resident = 0;
    check(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel.function, kernel.threads, kernel.shared_bytes),
        "loading its code");
    resident = std::min(resident, gpu_.resident_threads / kernel.threads);
    job.splits = best_splits(job, kernel, Index{std::max(resident, 1)} * gpu_.multiprocessors, spare_partials_);
    return kernel;
}

CudaKernelOps::Sums CudaKernelOps::start_sums(PairJob job, MatrixView weights,
                                              decltype(pack_weights)* pack_them) const {
    const PairKernel kernel = prepare(job);
    const Index count = partial_count(job, job.splits);
    const bool adds_in_place = job.output == Output::gradient || job.output == Output::wide_sums;
    Sums sums{job, pack_them(gpu_, job, weights, job.source_factors),
              adds_in_place ? allocate_zeros<double>(gpu_, count) : allocate_array<double>(gpu_, count)};
    sums.job.extras = static_cast<const char*>(sums.weights.values.get());
    sums.job.partials = sums.partials.get();
    launch(kernel, sums.job);
    return sums;
}

void CudaKernelOps::add_sums(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                             MatrixView weights, MutableMatrixView out, TileLists lists) const {
    if (out.empty() || sources.count == 0) return;
    const OnGpu current(gpu_);
    if (lists.starts == nullptr &&
        try_sums_with_far_rows_aside(*this, gpu_, spare_bytes_, plan, targets, sources, weights, out))
        return;
    PairJob job = job_for(plan, targets, sources, Output::one_sum);
    job.lists = lists;
    for (Index start = 0; start < weights.cols(); start += Wide::most_columns) {
        const Range batch = piece_at(start, Wide::most_columns, weights.cols());
        if (try_wide_sums(job, weights.col_range(start, batch.count), out.col_range(start, batch.count))) continue;
        for (Index first = start; first < batch.end(); first += columns_at_once) {
            job.columns = static_cast<int>(piece_at(first, columns_at_once, batch.end()).count);
            job.output = job.columns == 1 ? Output::one_sum : Output::many_sums;
            const Sums sums = start_sums(job, weights.col_range(first, job.columns));
            add_partials(sums.job, sums.weights, out.col_range(first, job.columns));
        }
    }
}

bool CudaKernelOps::try_wide_sums(PairJob job, MatrixView weights, MutableMatrixView out) const {
    const bool has_engine = job.packing.engine == Engine::split_tensor || decays(job.profile.shape);
    if (!hopper_ || job.dtype != DType::float32 || !has_engine || weights.cols() <= columns_at_once) return false;
    job.output = Output::wide_sums;
    job.columns = static_cast<int>(weights.cols());
    const Sums sums = start_sums(job, weights);
    if (!underflow_is_harmless(gpu_, sums.job, sums.weights)) return false;
    add_partials(sums.job, sums.weights, out);
    return true;
}

void CudaKernelOps::add_mutual_sums(const KernelPlan& plan, const WeightedPoints& a, const WeightedPoints& b) const {
    const OnGpu current(gpu_);
    PairJob job = job_for(plan, a.points, b.points, Output::mutual_sum);
    const PackedWeights target_weights = pack_weights(gpu_, job, a.weights, job.target_factors);
    const auto source_sums = allocate_zeros<unsigned long long>(gpu_, 2 * Packing::padded(b.points.count));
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
    const OnGpu current(gpu_);
    // A factored plan's bound keeps its values far from underflow, so a plain sum serves.
    const bool may_underflow = has_tail(plan.profile.shape) && !plan.is_factored();
    for (Index r = 0; r < weights.cols(); ++r) {
        const PairJob job = job_for(plan, targets, sources, may_underflow ? Output::log_sum : Output::one_sum);
        const Sums sums = start_sums(job, weights.col_range(r, 1), pack_log_weights);
        add_log_partials(sums.job, sums.weights, out.col_range(r, 1));
    }
}

void CudaKernelOps::add_gradients(const KernelPlan& plan, const PackedPoints& targets, const PackedPoints& sources,
                                  MatrixView weights, MatrixView cofactors, MutableMatrixView out) const {
    if (out.empty() || sources.count == 0) return;
    const OnGpu current(gpu_);
    PairJob job = job_for(plan, targets, sources, Output::gradient);
    job.cofactors = cofactors;
    job.factor = plan.gradient_factor();
    job.columns = static_cast<int>(plan.features());
    const Sums sums = start_sums(job, weights);
    add_partials(sums.job, sums.weights, out, plan.partner(0) != 0);
}

void CudaKernelOps::block(const KernelPlan& plan, const PackedPoints& a, const PackedPoints& b,
                          MutableMatrixView out) const {
    if (out.empty()) return;
    const OnGpu current(gpu_);
    PairJob job = job_for(plan, a, b, Output::block);
    job.extras = static_cast<const char*>(b.norms.get());
    job.out = out.data();
    job.out_stride = out.row_stride();
    job.symmetric = &a == &b;
    const PairKernel kernel = prepare(job);
    launch(kernel, job);
}

void CudaKernelOps::screen(const KernelPlan& plan, const BoundedPoints& targets, const BoundedPoints& sources,
                           PairMask mask) const {
    const OnGpu current(gpu_);
    PairJob job = job_for(plan, targets.points, sources.points, Output::screen);
    job.target_factors = targets.bounds;
    job.extras = reinterpret_cast<const char*>(sources.bounds);
    job.out = mask.words;
    job.out_stride = mask.words_per_row;
    const PairKernel kernel = prepare(job);
    launch(kernel, job);
}

}  // namespace mercer::cuda
