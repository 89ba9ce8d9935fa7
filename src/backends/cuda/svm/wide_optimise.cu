// Accelerated projected gradient within a wide working set: Beck and Teboulle's FISTA, with the restarts of O'Donoghue
// and Candès. Where SMO's steps grow as the condition number, these grow as its root.
//
// Every block keeps the whole state in its registers, and takes the same step from it. The blocks share only the
// product of the kernel values with that step, so the grid meets once a step. Bound by that barrier, a few block-wide
// sums, and the L2 cache.

#include <cooperative_groups.h>

#include "backends/cuda/svm/wide_members.cuh"

namespace mercer::cuda {
namespace {

constexpr int warps = wide_threads / warp_size;
constexpr int rows_at_once = 4;
/// Of the product, so that the blocks do not all wait for the same lines of the cache.
constexpr int copies = 8;

/// A round ends once the set's violation is this fraction of the problem's.
constexpr double reduction = 0.2;
constexpr Index most_steps_in_a_round = 1000;

struct Plan {
    float tolerance;  ///< In units of the problem's violation.
    int most_steps;
    int rows_per_block;
    int kept_rows;  ///< Of those, in shared memory.
};

/// A block's rows of kernel values, in runs of `rows_at_once`. A thread owns the columns of its members.
class Strip {
public:
    __device__ Strip(const WideBlock& block, const Plan& plan, float* shared)
        : first_(static_cast<int>(blockIdx.x) * plan.rows_per_block),
          rows_(min(plan.rows_per_block, block.size - first_)),
          kept_rows_(min(plan.kept_rows, rows_)),
          stride_(block.stride),
          values_(block.values + Index{first_} * stride_),
          kept_(shared),
          of_warp_(shared + plan.kept_rows * stride_) {
        for (int i = threadIdx.x; i < kept_rows_ * stride_ / 4; i += wide_threads)
            reinterpret_cast<float4*>(kept_)[i] = __ldcs(reinterpret_cast<const float4*>(values_) + i);
        for (int i = threadIdx.x; i < plan.rows_per_block * warps; i += wide_threads) of_warp_[i] = 0;
        __syncthreads();
    }

    /// Writes this strip's part of the product with the members' step, to every copy.
    template <int Count, int Groups>
    __device__ void multiply(const WideMembers<Count, Groups>& members, float* products) const {
        if (members.is_owner()) {
            add_rows(members, kept_, 0, kept_rows_);
            add_rows(members, values_, kept_rows_, rows_);
        }
        __syncthreads();
        for (int first = 0; first < rows_ * warps; first += wide_threads) {
            const int i = first + threadIdx.x;
            const float sum = lane_sum(i < rows_ * warps ? of_warp_[i] : 0, warps);
            if (i < rows_ * warps && i % warps < copies)
                products[i % warps * widest_working_set + first_ + i / warps] = sum;
        }
    }

private:
    /// The last run may read past the end, and its sums there are not used.
    template <int Count, int Groups>
    __device__ void add_rows(const WideMembers<Count, Groups>& members, const float* values, int first, int end) const {
        constexpr int runs = Count / 4;
        const int lane = threadIdx.x % warp_size;
        float4 steps[runs];
        int offsets[runs];
        int strides[runs];
#pragma unroll
        for (int q = 0; q < runs; ++q) {
            steps[q] = {members.step(4 * q), members.step(4 * q + 1), members.step(4 * q + 2), members.step(4 * q + 3)};
            // Columns that do not move all read the first values, which costs no bandwidth.
            const bool moves = steps[q].x != 0 || steps[q].y != 0 || steps[q].z != 0 || steps[q].w != 0;
            strides[q] = moves ? stride_ : 0;
            offsets[q] = moves ? first * stride_ + members.place(4 * q) : 0;
        }
        for (int row = first; row < end; row += rows_at_once) {
            float4 loaded[runs][rows_at_once];
#pragma unroll
            for (int q = 0; q < runs; ++q) {
                for (int r = 0; r < rows_at_once; ++r, offsets[q] += strides[q])
                    loaded[q][r] = *reinterpret_cast<const float4*>(values + offsets[q]);
            }
            float sums[rows_at_once] = {};
#pragma unroll
            for (int q = 0; q < runs; ++q) {
                for (int r = 0; r < rows_at_once; ++r) {
                    const float4 k = loaded[q][r];
                    sums[r] = fmaf(k.x, steps[q].x,
                                   fmaf(k.y, steps[q].y, fmaf(k.z, steps[q].z, fmaf(k.w, steps[q].w, sums[r]))));
                }
            }
            // Each exchange halves the rows that a lane keeps, until it has one.
            constexpr int lanes_per_row = warp_size / rows_at_once;
#pragma unroll
            for (int half = rows_at_once / 2; half > 0; half /= 2) {
                const bool is_upper = (lane & lanes_per_row * half) != 0;
#pragma unroll
                for (int r = 0; r < half; ++r) {
                    const float given =
                        __shfl_xor_sync(all_lanes, is_upper ? sums[r] : sums[r + half], lanes_per_row * half);
                    sums[r] = (is_upper ? sums[r + half] : sums[r]) + given;
                }
            }
            const float sum = lane_sum(sums[0], lanes_per_row);
            if (lane % lanes_per_row == 0)
                of_warp_[(row + lane / lanes_per_row) * warps + threadIdx.x / warp_size] = sum;
        }
    }

    const int first_;
    const int rows_;
    const int kept_rows_;
    const int stride_;
    const float* const values_;
    float* const kept_;
    float* const of_warp_;  ///< For each row, the sum of each warp.
};

/// `products` has room for two steps' worth, since a block may be a step ahead of another.
template <int Count, int Groups>
__global__ void __launch_bounds__(wide_threads)
    descend(const __grid_constant__ DualBatch batch, const __grid_constant__ WideBlock block, float* products,
            const __grid_constant__ Plan plan) {
    extern __shared__ float4 shared[];
    const DualView problem(batch, 0);
    const Strip strip(block, plan, reinterpret_cast<float*>(shared));
    WideMembers<Count, Groups> members(problem, block);

    // An estimate of the largest that the steps meet. It rises at once, and falls slowly.
    float curvature = members.first_curvature();
    int run = 0;  // The steps since the momentum was last dropped.
    int steps = 0;
    float gain = 0;
    while (steps < plan.most_steps && (steps % 4 != 0 || members.violation() > plan.tolerance)) {
        const float momentum = __fdividef(run, run + 1);
        float* const product = products + steps++ % 2 * copies * widest_working_set;
        members.propose(momentum, curvature);
        strip.multiply(members, product);
        cooperative_groups::this_grid().sync();

        // Under 4/3 of the estimate, a step with full momentum is still stable.
        const float most_curvature = 1.3F * curvature;
        const auto verdict =
            members.try_step(momentum, most_curvature, product + blockIdx.x % copies * widest_working_set);
        if (verdict.curvature > most_curvature) {
            curvature = max(verdict.curvature, 1.5F * curvature);
        } else if (verdict.gain > 0) {
            gain += verdict.gain;
            curvature *= 0.97F;
            run = verdict.overshoots ? 0 : run + 1;
        } else if (run > 0) {
            run = 0;
        } else {
            break;
        }
    }

    cooperative_groups::this_grid().sync();  // Every block has read the coefficients.
    if (blockIdx.x > 0) return;
    const int moved = members.store();
    if (threadIdx.x > 0) return;
    problem.status.steps += steps;
    problem.status.moved = moved;
    problem.status.gain = gain * problem.status.violation() * problem.status.violation() / *block.scale;
    problem.status.stalled = moved == 0;
}

}  // namespace

void optimise_wide(const Gpu& gpu, const DualBatch& batch) {
    DualStatus status;
    download(batch.status, &status, sizeof status);
    if (!status.is_working() || status.set_size == 0) {
        status.moved = 0;
        status.stalled |= status.is_working();
        return upload(&status, batch.status, sizeof status);
    }
    const double tolerance = std::max(reduction * status.violation(), 0.95 * status.goal);
    const int size = status.set_size;
    const auto stride = static_cast<int>(round_up(size, warp_size));
    const auto values = allocate_array<float>(gpu, Index{batch.capacity} * batch.capacity);
    const auto scale = allocate_array<double>(gpu, 1);
    const auto waits = allocate_array<bool>(gpu, size);
    const auto products = allocate_zeros<float>(gpu, 2 * copies * widest_working_set);
    WideBlock block{size, stride, values.get(), scale.get(), waits.get()};
    fill_wide_block(gpu, batch, tolerance / 50, block);

    constexpr int other_shared_bytes = 2048;
    const auto rows = static_cast<int>(round_up(divide_up(size, gpu.multiprocessors), rows_at_once));
    const int room = (gpu.shared_bytes - other_shared_bytes) / static_cast<int>(sizeof(float));
    Plan plan{static_cast<float>(tolerance / status.violation()),
              static_cast<int>(std::min<Index>(most_steps_in_a_round, status.most_steps - status.steps)), rows,
              std::clamp((room - rows * warps) / stride / rows_at_once * rows_at_once, 0, rows)};
    constexpr int most = widest_working_set / wide_threads;
    const auto kernel = batch.groups == 2                 ? descend<most, 2>
                        : size <= most / 2 * wide_threads ? descend<most / 2, 1>
                                                          : descend<most, 1>;
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               gpu.shared_bytes - other_shared_bytes),
          "optimising");
    DualBatch given = batch;
    float* product_memory = products.get();
    void* arguments[] = {&given, &block, &product_memory, &plan};
    check(cudaLaunchCooperativeKernel(kernel, divide_up(size, rows), wide_threads, arguments,
                                      (plan.kept_rows * stride + rows * warps) * sizeof(float), stream()),
          "optimising");
}

}  // namespace mercer::cuda
