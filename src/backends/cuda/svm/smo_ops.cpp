#include "backends/cuda/svm/smo_ops.hpp"

#include "backends/cuda/device/speed.hpp"
#include "backends/cuda/svm/cached_rows.hpp"
#include "backends/cuda/svm/gram_values.hpp"
#include "backends/cuda/svm/wide_sets.hpp"

namespace mercer::cuda {
namespace {

/// Whether a cache of rows will do, if the whole matrix is not worth computing or does not fit.
bool can_cache(const BatchShape& shape) {
    return shape.problems == 1 && shape.costs.fuses_sums && shape.costs.dims > cheap_dims;
}

double bytes_of_whole(const BatchShape& shape) {
    const Index per_row = GramValues::stride_for(shape.rows) * size_of(shape.costs.dtype) +
                          shape.costs.bytes_per_chosen_row + Index{sizeof(Index)};
    return static_cast<double>(shape.rows) * static_cast<double>(per_row);
}

}  // namespace

int CudaSmoOps::preferred_capacity(Index problems, bool /*stored*/) const {
    if (problems == 1) return widest_working_set;
    // Large sets save rounds, but once the problems fill the GPU, gathering their blocks costs more than that.
    return problems > gpu_.multiprocessors ? 512 : largest_working_set;
}

Index CudaSmoOps::problems_per_wave(const BatchShape& shape) const {
    const Speed speed(gpu_);
    if (speed.float64_slowdown == 1) return shape.problems;
    // One launch takes a run of SMO for every problem, each of up to 40 ms, and one updates their gradients in float64.
    constexpr Index runs_per_multiprocessor = 64;
    const Index update = 2 * shape.capacity * std::max<Index>(shape.variables / shape.problems, 1);
    const Index updates = static_cast<Index>(speed.operations_per_launch(DType::float64)) / update + 1;
    return std::min({shape.problems, runs_per_multiprocessor * gpu_.multiprocessors, updates});
}

bool CudaSmoOps::storing_pays(const BatchShape& shape) const {
    // A fused sum outruns memory in few dimensions.
    return shape.problems > 1 || shape.costs.dims > cheap_dims || shape.rows <= 20'000;
}

double CudaSmoOps::bytes_to_store(const BatchShape& shape) const {
    return can_cache(shape) ? RecomputedValues::bytes_needed(shape) : bytes_of_whole(shape);
}

std::unique_ptr<KernelValues> CudaSmoOps::store_values(const KernelSource& source, std::span<const DualLayout> layouts,
                                                       int capacity, Index budget) const {
    const DualLayout& first = layouts.front();
    const BatchShape shape{source.rows.costs(), capacity, std::ssize(layouts), first.variables(),
                           first.distinct_rows()};
    // One large problem reads only a part of the matrix, but each round then waits for the host.
    const bool is_small = shape.rows <= 65'536 && bytes_of_whole(shape) <= static_cast<double>(budget);
    if (!can_cache(shape) || is_small) return std::make_unique<GramValues>(gpu_, source, layouts);
    return std::make_unique<CachedRows>(gpu_, source, first, budget - static_cast<Index>(bytes_to_store(shape)));
}

}  // namespace mercer::cuda
