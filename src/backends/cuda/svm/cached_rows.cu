#include "backends/cuda/svm/cached_rows.hpp"

#include "backends/cuda/device/launch.cuh"

namespace mercer::cuda {
namespace {

/// Allocating and freeing take time by the byte, so the cache grows as it is needed.
constexpr Index slab_bytes = Index{1} << 30;

// A thread owns a column, and adds the rows that are not null in order, in float64. Bound by memory.
template <class T>
__global__ void __launch_bounds__(default_threads)
    add_rows(const T* const* rows, const double* weights, int count, DualLayout layout, double* gradient) {
    constexpr int at_once = 4 * default_threads;
    __shared__ const T* shared_rows[at_once];
    __shared__ double shared_weights[at_once];
    const int column = min(static_cast<int>(grid_index()), layout.distinct_rows() - 1);
    double sum = 0;
    for (int first = 0; first < count; first += at_once) {
        const int size = min(count - first, at_once);
        __syncthreads();
        for (int i = threadIdx.x; i < size; i += default_threads) {
            shared_rows[i] = rows[first + i];
            shared_weights[i] = weights[first + i];
        }
        __syncthreads();
#pragma unroll 16
        for (int i = 0; i < size; ++i)
            sum += shared_weights[i] * (shared_rows[i] != nullptr ? __ldcs(shared_rows[i] + column) : 0);
    }
    if (grid_index() != column) return;
    gradient[column] += sum;
    if (layout.has_twins()) gradient[layout.first_variable(1) + column] += sum;
}

}  // namespace

CachedRows::CachedRows(const Gpu& gpu, const KernelSource& source, const DualLayout& layout, Index budget)
    : RecomputedValues(source, layout),
      gpu_(gpu),
      dtype_(source.rows.costs().dtype),
      stride_(round_up(layout.distinct_rows(), warp_size)),
      room_(std::max<Index>(budget, 0) / (stride_ * size_of(dtype_))),
      kept_(std::max(layout.rows[0].end(), layout.rows[1].end())) {}

void CachedRows::keep(std::span<const Index> rows) {
    const Backend& backend = source().backend;
    const Index row_bytes = stride_ * size_of(dtype_);
    const RowCosts costs = source().rows.costs();
    const Index most_at_once = rows_per_block(backend, stride_, costs.dims, costs.arithmetic);
    for (auto next = rows.begin(); room_ > 0;) {
        next = std::find_if(next, rows.end(), [&](Index row) { return kept_[row] == nullptr; });
        if (next == rows.end()) return;
        if (slabs_.empty() || used_ == slabs_.back().rows()) {
            slabs_.push_back(
                backend.scratch_matrix(dtype_, std::min(divide_up(slab_bytes, row_bytes), room_), stride_));
            used_ = 0;
        }
        const MutableMatrixView free =
            slabs_.back().mutable_view().row_range(used_, std::min(slabs_.back().rows() - used_, most_at_once));
        std::vector<Index> missing;
        for (; next != rows.end() && std::ssize(missing) < free.rows(); ++next) {
            if (kept_[*next] != nullptr) continue;
            kept_[*next] = free.row_range(std::ssize(missing), 1).data();
            missing.push_back(*next);
        }
        const DeviceArray<Index> list(backend, missing);
        compute_rows({list.size(), list.data()}, free.row_range(0, list.size()));
        used_ += list.size();
        room_ -= list.size();
        if (next == rows.end()) return;
        backend.finish();
        source().poll();
    }
}

void CachedRows::add_sums(const DualBatch& batch, RowChoice rows, const double* weights) {
    if (rows.count == 0) return;
    const Backend& backend = source().backend;
    std::vector<Index> listed(rows.count);
    backend.download(rows.list, listed.data(), rows.count * Index{sizeof(Index)});
    keep(listed);

    std::vector<const void*> addresses(rows.count);
    std::ranges::transform(listed, addresses.begin(), [&](Index row) { return kept_[row]; });
    const DeviceArray<const void*> on_device(backend, addresses);
    const OnGpu current(gpu_);
    with_type(dtype_, [&]<class T>(T) {
        add_rows<T><<<divide_up(layout().distinct_rows(), default_threads), default_threads, 0, stream()>>>(
            reinterpret_cast<const T* const*>(on_device.data()), weights, static_cast<int>(rows.count), layout(),
            batch.gradient);
    });
    check_launch("updating the gradient");
    if (std::ranges::count(addresses, nullptr) == 0) return;

    std::vector<double> all_weights(rows.count);
    backend.download(weights, all_weights.data(), rows.count * Index{sizeof(double)});
    std::vector<Index> other_rows;
    std::vector<double> other_weights;
    for (Index i = 0; i < rows.count; ++i) {
        if (addresses[i] != nullptr) continue;
        other_rows.push_back(listed[i]);
        other_weights.push_back(all_weights[i]);
    }
    const DeviceArray<Index> others(backend, other_rows);
    RecomputedValues::add_sums(batch, {others.size(), others.data()},
                               DeviceArray<double>(backend, other_weights).data());
}

}  // namespace mercer::cuda
