#include "backends/cuda/gram_values.hpp"

#include <set>
#include <vector>

#include "backends/cuda/launch.cuh"
#include "backends/cuda/smo_kernels.hpp"

namespace mercer::cuda {
namespace {

template <class T>
struct Gram {
    const T* values;
    Index stride;
    const Index* shifts;

    __device__ Index place(const DualLayout& layout, Index row) const {
        const bool in_first = row >= layout.rows[0].first && row < layout.rows[0].end();
        return row + shifts[in_first ? layout.segments[0] : layout.segments[1]];
    }
};

constexpr int gather_rows = 16;

// A block fills 16 rows and 256 columns of problem z's block, a thread one column. Bound by memory: most values
// cost a whole sector.
template <class T>
__global__ void __launch_bounds__(default_threads)
    gather_blocks(const __grid_constant__ DualBatch batch, Gram<T> gram) {
    __shared__ Index row_starts[gather_rows];
    const int problem = batch.rounds[blockIdx.z].problem;
    const DualLayout layout = batch.layouts[problem];
    const int size = batch.status[problem].set_size;
    const Index* rows = batch.set_rows + batch.list_offset(problem);
    const int first = blockIdx.y * gather_rows;
    if (first >= size) return;
    if (threadIdx.x < gather_rows) {
        row_starts[threadIdx.x] =
            gram.place(layout, rows[min(first + static_cast<int>(threadIdx.x), size - 1)]) * gram.stride;
    }
    __syncthreads();
    const int b = blockIdx.x * default_threads + threadIdx.x;
    if (b >= size) return;
    const T* column = gram.values + gram.place(layout, rows[b]);
    T values[gather_rows];
#pragma unroll
    for (int a = 0; a < gather_rows; ++a) values[a] = __ldcs(column + row_starts[a]);
#pragma unroll
    for (int a = 0; a < gather_rows; ++a) batch.block<T>(problem)[(first + a) * batch.capacity + b] = values[a];
}

// A thread owns one variable of problem y, and adds the moved rows in order, in float64. Bound by memory.
template <class T>
__global__ void __launch_bounds__(default_threads)
    add_moved_rows(const __grid_constant__ DualBatch batch, Gram<T> gram) {
    __shared__ Index row_starts[largest_working_set];
    __shared__ double weights[largest_working_set];
    const int problem = batch.rounds[blockIdx.y].problem;
    const DualLayout layout = batch.layouts[problem];
    const int moved = batch.status[problem].moved;
    if (blockIdx.x * default_threads >= layout.variables()) return;
    for (int m = threadIdx.x; m < moved; m += default_threads) {
        row_starts[m] = gram.place(layout, batch.moved_rows[batch.list_offset(problem) + m]) * gram.stride;
        weights[m] = batch.gradient_weights[batch.list_offset(problem) + m];
    }
    __syncthreads();
    const int v = blockIdx.x * default_threads + threadIdx.x;
    if (v >= layout.variables()) return;
    const T* column = gram.values + gram.place(layout, layout.row(v));
    double sum = 0;
#pragma unroll 16
    for (int m = 0; m < moved; ++m) sum += weights[m] * __ldcs(column + row_starts[m]);
    batch.gradient[layout.offset + v] += sum;
}

}  // namespace

GramValues::GramValues(const Card& card, const KernelOps& kernels, const KernelSource& source,
                       std::span<const DualLayout> layouts)
    : card_(card) {
    std::set<int> segments;
    for (const DualLayout& layout : layouts) segments.insert(layout.segments.begin(), layout.segments.end());
    std::vector<Index> rows;
    std::vector<Index> shifts(source.segments.size());
    for (const int segment : segments) {
        const Range own = source.segments[segment];
        shifts[segment] = std::ssize(rows) - own.first;
        for (Index row = own.first; row < own.end(); ++row) rows.push_back(row);
    }

    const OnCard current(card);
    const Index count = std::ssize(rows);
    const auto list = allocate_array<Index>(card, count);
    upload(rows.data(), list.get(), count * sizeof(Index));
    shifts_ = allocate_array<Index>(card, std::ssize(shifts));
    upload(shifts.data(), shifts_.get(), std::ssize(shifts) * sizeof(Index));

    const PackedPoints packed = kernels.pack(source.plan, source.points, {count, list.get()});
    stride_ = stride_for(count);
    values_ = allocate(card, count * stride_ * size_of(source.plan.dtype));
    kernels.block(source.plan, packed, packed,
                  {values_.get(), source.plan.dtype, count, count, stride_, 1, MemorySpace::cuda(card.ordinal)});
}

void GramValues::fill_blocks(const DualBatch& batch, std::span<const Round> /*rounds*/) {
    static_assert(DualBatch::capacity_unit % gather_rows == 0);
    const OnCard current(card_);
    const dim3 grid(divide_up(batch.capacity, default_threads), batch.capacity / gather_rows, batch.round_count);
    with_type(batch.dtype, [&]<class T>(T) {
        gather_blocks<T><<<grid, default_threads, 0, stream()>>>(
            batch, {static_cast<const T*>(values_.get()), stride_, shifts_.get()});
    });
    check_launch("gathering kernel values");
}

void GramValues::update_gradient(const DualBatch& batch, std::span<const Round> /*rounds*/) {
    const OnCard current(card_);
    const dim3 grid(divide_up(batch.most_variables, default_threads), batch.round_count);
    with_type(batch.dtype, [&]<class T>(T) {
        add_moved_rows<T><<<grid, default_threads, 0, stream()>>>(
            batch, {static_cast<const T*>(values_.get()), stride_, shifts_.get()});
    });
    check_launch("updating the gradient");
}

}  // namespace mercer::cuda
