// Chooses the wide working set of a lone problem: every variable gets a key, a radix sort brings the most urgent of
// each queue to its front, and the queues share the places. Bound by the latency of its launches. The sort is stable,
// so the choice is the same on every run.

#include <cub/device/device_radix_sort.cuh>

#include "backends/cuda/svm/smo_problem.cuh"
#include "backends/cuda/svm/wide_sets.hpp"

namespace mercer::cuda {
namespace {

using Key = std::uint16_t;

// A key is a queue and a grade. Each group has a queue for each direction, of its free variables and of the rest.
// After those come the variables that are only active, and then the settled ones.
constexpr int queues = 8;
constexpr int grades = 1 << 12;

/// Variables at a bound are chosen only down to this depth.
constexpr float reach = 1.2F;
/// If the free variables do not all fit, the worst alone would be two sets that undo each other's work.
constexpr float free_blur = 0.2F;
constexpr float bound_blur = 0.1F;
/// A set has room for the free variables and half as many others, and at least this many places.
constexpr int fewest_places = 3072;

__global__ void grade_variables(const __grid_constant__ DualBatch batch, Key* keys, int* variables) {
    const DualView problem(batch, 0);
    const Index count = problem.layout.variables();
    const double per_violation = 1 / problem.status.violation();
    for (Index v = grid_index(); v < count; v += grid_stride()) {
        const int group = problem.group(static_cast<int>(v));
        const bool is_free = smo::is_free(problem.coefficients[v], problem.bounds[v]);
        const smo::Depth depth(problem.gradient[v], problem.coefficients[v], problem.bounds[v],
                               problem.status.extremes[group], per_violation);
        const int queue = depth.value < reach                 ? 4 * group + 2 * is_free + depth.direction
                          : depth.value < smo::Depth::settled ? queues
                                                              : queues + 1;
        const smo::Blur blur(problem.status.steps, is_free ? free_blur : bound_blur);
        // Multiplying by a prime scatters the variables, so that ties do not go to the first rows of a sorted file.
        const Index place = v * 2654435761 % count;
        keys[place] = queue * grades + (queue < queues ? blur.grade(static_cast<int>(v), depth.value, grades) : 0);
        variables[place] = static_cast<int>(v);
    }
}

__global__ void take_fronts(const __grid_constant__ DualBatch batch, const Key* keys, const int* variables) {
    __shared__ int starts[queues + 2];
    const DualView problem(batch, 0);
    if (threadIdx.x < queues + 2) {
        int low = 0;
        for (int high = problem.layout.variables(); low < high;) {
            const int middle = (low + high) / 2;
            keys[middle] / grades < threadIdx.x ? low = middle + 1 : high = middle;
        }
        starts[threadIdx.x] = low;
    }
    __syncthreads();
    int lengths[queues];
    int free = 0;
    for (int q = 0; q < queues; ++q) {
        lengths[q] = starts[q + 1] - starts[q];
        free += q / 2 % 2 * lengths[q];
    }
    const int wanted = max(fewest_places, free + free / 2);
    const int quota = smo::share(min(wanted, batch.capacity), lengths, queues);
    int size = 0;
    for (int q = 0; q < queues; ++q) {
        const int taken = min(quota, lengths[q]);
        for (Index i = grid_index(); i < taken; i += grid_stride()) problem.enter(size + i, variables[starts[q] + i]);
        size += taken;
    }
    if (grid_index() > 0) return;
    problem.status.set_size = size;
    problem.status.active = starts[queues + 1];
}

}  // namespace

void select_wide(const Gpu& gpu, const DualBatch& batch) {
    const int count = batch.most_variables;
    const auto key_memory = allocate_array<Key>(gpu, 2 * Index{count});
    const auto spare = allocate_array<int>(gpu, count);
    cub::DoubleBuffer<Key> keys(key_memory.get(), key_memory.get() + count);
    cub::DoubleBuffer<int> variables(batch.scratch, spare.get());
    grade_variables<<<blocks_for(count), default_threads, 0, stream()>>>(batch, keys.Current(), variables.Current());

    std::size_t bytes = 0;
    const auto sort = [&](void* memory) {
        check(cub::DeviceRadixSort::SortPairs(memory, bytes, keys, variables, count, 0, 8 * sizeof(Key), stream()),
              "sorting variables");
    };
    sort(nullptr);
    sort(allocate(gpu, static_cast<Index>(bytes)).get());
    take_fronts<<<8, default_threads, 0, stream()>>>(batch, keys.Current(), variables.Current());
    check_launch("choosing a working set");
}

}  // namespace mercer::cuda
