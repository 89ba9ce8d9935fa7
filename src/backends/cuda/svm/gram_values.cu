#include "backends/cuda/svm/gram_values.hpp"

#include <set>
#include <vector>

#include "backends/cuda/device/launch.cuh"
#include "backends/cuda/device/speed.hpp"
#include "backends/cuda/svm/smo_ops.hpp"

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
    const int problem = batch.listed[blockIdx.z];
    const DualLayout layout = batch.layouts[problem];
    const int size = batch.status[problem].set_size;
    const Index* rows = batch.set_rows + batch.list_offset(problem);
    const int first = blockIdx.y * gather_rows;
    if (first >= size || !batch.status[problem].is_working()) return;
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

// A thread owns one row of problem y, and adds the moved rows in order, in float64. Bound by memory.
template <class T>
__global__ void __launch_bounds__(default_threads)
    add_moved_rows(const __grid_constant__ DualBatch batch, Gram<T> gram) {
    __shared__ Index row_starts[largest_working_set];
    __shared__ double weights[largest_working_set];
    const int problem = batch.listed[blockIdx.y];
    const DualLayout layout = batch.layouts[problem];
    const int moved = batch.status[problem].moved;
    if (moved == 0 || blockIdx.x * default_threads >= layout.distinct_rows()) return;
    const int v = blockIdx.x * default_threads + threadIdx.x;
    const T* column = gram.values + gram.place(layout, layout.row(min(v, layout.distinct_rows() - 1)));
    double sum = 0;
    for (int first = 0; first < moved; first += largest_working_set) {
        const int count = min(moved - first, largest_working_set);
        __syncthreads();
        for (int m = threadIdx.x; m < count; m += default_threads) {
            const Index listed = batch.list_offset(problem) + first + m;
            row_starts[m] = gram.place(layout, batch.moved_rows[listed]) * gram.stride;
            weights[m] = batch.gradient_weights[listed];
        }
        __syncthreads();
#pragma unroll 16
        for (int m = 0; m < count; ++m) sum += weights[m] * __ldcs(column + row_starts[m]);
    }
    if (v >= layout.distinct_rows()) return;
    batch.gradient[layout.offset + v] += sum;
    if (layout.has_twins()) batch.gradient[layout.offset + layout.first_variable(1) + v] += sum;
}

}  // namespace

GramValues::GramValues(const Gpu& gpu, const KernelSource& source, std::span<const DualLayout> layouts)
    : KernelValues(source), gpu_(gpu) {
    std::set<int> segments;
    for (const DualLayout& layout : layouts) segments.insert(layout.segments.begin(), layout.segments.end());
    std::vector<Index> rows;
    std::vector<Index> shifts(source.segments.size());
    for (const int segment : segments) {
        const Range segment_rows = source.segments[segment];
        shifts[segment] = std::ssize(rows) - segment_rows.first;
        for (Index row = segment_rows.first; row < segment_rows.end(); ++row) rows.push_back(row);
    }

    const OnGpu current(gpu);
    const Index count = std::ssize(rows);
    const auto list = allocate_array<Index>(gpu, count);
    upload(rows.data(), list.get(), count * sizeof(Index));
    shifts_ = allocate_array<Index>(gpu, std::ssize(shifts));
    upload(shifts.data(), shifts_.get(), std::ssize(shifts) * sizeof(Index));

    const RowCosts costs = source.rows.costs();
    const KernelRows::Choice all = source.rows.choose(source.backend, {count, list.get()}, 0);
    stride_ = stride_for(count);
    values_ = allocate(gpu, count * stride_ * size_of(costs.dtype));
    const MutableMatrixView matrix(values_.get(), costs.dtype, count, count, stride_, 1, source.backend.space());
    // One plan needs no memory beside the matrix, so only time cuts it up.
    const double in_launch = Speed(gpu).operations_per_launch(costs.arithmetic) /
                             (operations_per_pair(costs.dims) * static_cast<double>(std::max<Index>(count, 1)));
    const Index step = source.rows.only_plan() != nullptr
                           ? round_up(static_cast<Index>(in_launch) + 1, TileLists::size)
                           : rows_per_block(source.backend, count, costs.dims, costs.arithmetic);
    if (step >= count) {
        source.rows.block(source.backend, *all, *all, matrix);
        return;
    }
    for (Index first = 0; first < count; first += step) {
        const Range piece = piece_at(first, step, count);
        source.rows.block(source.backend, *source.rows.choose(source.backend, {piece.count, list.get() + first}, 0),
                          *all, matrix.row_range(first, piece.count));
        wait();
        source.poll();
    }
}

void GramValues::fill_blocks(const DualBatch& batch) {
    static_assert(DualBatch::capacity_unit % gather_rows == 0);
    // Computing a value costs less than reading a sector for it.
    if (batch.is_wide() && source().rows.only_plan() != nullptr) return compute_block(batch);
    const OnGpu current(gpu_);
    const dim3 grid(divide_up(batch.capacity, default_threads), batch.capacity / gather_rows, batch.listed_count);
    with_type(batch.dtype, [&]<class T>(T) {
        gather_blocks<T><<<grid, default_threads, 0, stream()>>>(
            batch, {static_cast<const T*>(values_.get()), stride_, shifts_.get()});
    });
    check_launch("gathering kernel values");
}

void GramValues::update_gradient(const DualBatch& batch) {
    const OnGpu current(gpu_);
    const dim3 grid(divide_up(batch.most_variables, default_threads), batch.listed_count);
    with_type(batch.dtype, [&]<class T>(T) {
        add_moved_rows<T><<<grid, default_threads, 0, stream()>>>(
            batch, {static_cast<const T*>(values_.get()), stride_, shifts_.get()});
    });
    check_launch("updating the gradient");
}

}  // namespace mercer::cuda
