// Products by subspace. Both kinds of kernel are bound by reading the table of factors from shared memory.
//
// In a walk, a block owns a tile of rows, a lane a few of them, and the warps take turns at the families. That serves
// Bᵀ, and B for the subspaces so large that additions seldom meet. In a small subspace they would meet all the time, so
// there a thread owns the subspace, adds a slab of rows to slots of its own in shared memory, and writes them once.

#include "backends/cuda/sparse_grid/basis_kernels.cuh"

namespace mercer::cuda {
namespace {

using Step = BasisSchedule::Step;
using Visit = BasisSchedule::Visit;
using Run = BasisSchedule::Run;

constexpr int walk_warps = 16;
constexpr int walk_threads = walk_warps * warp_size;
constexpr int owner_threads = 128;
constexpr int owner_tile = warp_size;
constexpr int most_owned_bytes = 512;
/// Enough for either kernel. In Turing's 64 KB, a walk's table just fits, and an owner has half as many slots.
constexpr int most_shared_bytes = 96 << 10;

/// The values in one widest load.
template <class T>
constexpr int run_length = 16 / sizeof(T);
template <class T>
constexpr int walk_tile = warp_size * run_length<T>;

template <class T, int Count>
struct alignas(Count * sizeof(T)) Vector {
    T at[Count];
};

struct Schedule {
    const BasisSchedule::Group* groups;
    const BasisFactor* factors;
    const Run* families;
    const Visit* visits;
    const Step* steps;
    const std::uint32_t* keys;
    int group_count;
    int table_entries;
    int key_bits;
    std::int32_t nowhere;
    GridBasis basis;
};

extern __shared__ __align__(16) std::byte shared_memory[];

/// Calls `use(q, slot, value)` for each subspace that falls to this warp, and each row q of this lane.
template <class T, class Use>
__device__ void walk(const Schedule& schedule, const MatrixView& packed, const Use& use) {
    constexpr int run = run_length<T>;
    constexpr int tile = walk_tile<T>;
    using Values = Vector<T, run>;
    using Keys = Vector<std::uint32_t, run>;
    auto* values = reinterpret_cast<T*>(shared_memory);
    auto* cells = reinterpret_cast<std::uint32_t*>(values + schedule.table_entries * tile);
    const auto extend = [&](Values& product, Keys& key, Step step) {
        const int place = step.entry * warp_size + threadIdx.x % warp_size;
        const Values value = reinterpret_cast<const Values*>(values)[place];
        const Keys cell = reinterpret_cast<const Keys*>(cells)[place];
#pragma unroll
        for (int q = 0; q < run; ++q) {
            product.at[q] *= value.at[q];
            key.at[q] = (key.at[q] << step.bits) + cell.at[q];
        }
    };

    const Index row = min(Index{blockIdx.x} * tile + threadIdx.x % tile, packed.cols() - 1);
    for (int g = 0; g < schedule.group_count; ++g) {
        const BasisSchedule::Group group = schedule.groups[g];
        for (int i = threadIdx.x; i < (group.factors.end - group.factors.first) * tile; i += walk_threads) {
            const BasisFactor factor = schedule.factors[group.factors.first + i / tile];
            const Located<T> found = locate(schedule.basis, factor.level, packed.at<T>(factor.feature, row));
            values[i] = found.value;
            cells[i] = found.cell;
        }
        __syncthreads();
        for (int f = group.families.first + threadIdx.x / warp_size; f < group.families.end; f += walk_warps) {
            const Run family = schedule.families[f];
            Visit visit = schedule.visits[family.first];
            Values shared_product;
            Keys shared_key{};
#pragma unroll
            for (T& value : shared_product.at) value = 1;
#pragma unroll 1
            for (int s = 0; s < visit.steps; ++s)
                extend(shared_product, shared_key, schedule.steps[visit.first_step + s]);
#pragma unroll 1
            for (int v = family.first; v < family.end; ++v) {
                const Visit next = schedule.visits[min(v + 1, family.end - 1)];
                Values product = shared_product;
                Keys key = shared_key;
                extend(product, key, visit.last);
                if (visit.listed == 0) {
#pragma unroll
                    for (int q = 0; q < run; ++q) use(q, visit.first_slot + key.at[q], product.at[q]);
                } else {
#pragma unroll
                    for (int q = 0; q < run; ++q) {
                        const std::int32_t slot = find_slot(visit, schedule.keys, key.at[q], schedule.nowhere);
                        if (slot != schedule.nowhere) use(q, slot, product.at[q]);
                    }
                }
                visit = next;
            }
        }
        __syncthreads();
    }
}

template <class T>
__global__ void __launch_bounds__(walk_threads, turing_code ? 2 : 3)
    evaluate_by_walk(Schedule schedule, MatrixView packed, const T* __restrict__ slots, MutableMatrixView values) {
    constexpr int tile = walk_tile<T>;
    slots += blockIdx.y * (Index{schedule.nowhere} + 1);
    Vector<T, run_length<T>> sums{};
    walk<T>(schedule, packed, [&](int q, std::uint32_t slot, T value) { sums.at[q] += value * slots[slot]; });

    reinterpret_cast<decltype(sums)*>(shared_memory)[threadIdx.x] = sums;
    __syncthreads();
    const Index row = Index{blockIdx.x} * tile + threadIdx.x;
    if (threadIdx.x >= tile || row >= packed.cols()) return;
    double sum = 0;
    for (int warp = 0; warp < walk_warps; ++warp) sum += reinterpret_cast<T*>(shared_memory)[warp * tile + threadIdx.x];
    set_element(values, row, blockIdx.y,
                sum * packed.at<T>(packed.rows() - 1, row) * level_one_product(schedule.basis, packed, row));
}

template <class T>
__global__ void __launch_bounds__(walk_threads)
    accumulate_by_walk(Schedule schedule, MatrixView packed, const T* weights, FixedSums sums) {
    constexpr int run = run_length<T>;
    const Index first = Index{blockIdx.x} * walk_tile<T> + threadIdx.x % warp_size * run;
    T loaded[run];
#pragma unroll
    for (int q = 0; q < run; ++q)
        loaded[q] = first + q < packed.cols() ? weights[blockIdx.y * packed.cols() + first + q] : 0;
    const double scale = sums.scale(blockIdx.y);
    walk<T>(schedule, packed,
            [&](int q, std::uint32_t slot, T value) { sums.add(blockIdx.y, slot, value * loaded[q], scale); });
}

/// One factor at a tile of rows. A small subspace's keys fit a byte, so a word holds those of four rows. The size is an
/// odd number of widest loads, which puts neighbouring entries in different banks.
template <class T>
struct OwnerEntry {
    Vector<T, run_length<T>> values[owner_tile / run_length<T>];
    Vector<std::uint32_t, 4> cells[owner_tile / 16];
    Vector<std::uint32_t, 4> padding;
};

template <class T>
__global__ void __launch_bounds__(owner_threads)
    accumulate_by_owner(Schedule schedule, MatrixView packed, const T* weights, Index slab, FixedSums sums) {
    constexpr int run = run_length<T>;
    __shared__ BasisFactor factors[BasisSchedule::most_table_entries];
    auto* table = reinterpret_cast<OwnerEntry<T>*>(shared_memory);
    OwnerEntry<T>& start = table[schedule.table_entries];
    T* owned = reinterpret_cast<T*>(&start + 1) + threadIdx.x;

    const BasisSchedule::Group group = schedule.groups[blockIdx.x % schedule.group_count];
    const int entries = group.factors.end - group.factors.first;
    const bool is_owner = group.visits.first + static_cast<int>(threadIdx.x) < group.visits.end;
    const Visit visit = schedule.visits[group.visits.first + (is_owner ? threadIdx.x : 0)];
    for (int key = 0; key < 1 << visit.key_bits; ++key) owned[key * owner_threads] = 0;
    if (threadIdx.x < entries) factors[threadIdx.x] = schedule.factors[group.factors.first + threadIdx.x];

    const int lane = threadIdx.x % warp_size;
    const Index begin = blockIdx.x / schedule.group_count * slab;
    const Index end = min(begin + slab, packed.cols());
    for (Index first = begin; first < end; first += owner_tile) {
        const Index row = min(first + lane, end - 1);
        const T weight = first + lane < end ? weights[blockIdx.y * packed.cols() + row] : 0;
        __syncthreads();
        // The loads of several entries are under way together.
        constexpr int warps = owner_threads / warp_size;
        constexpr int together = 4;
        for (int base = threadIdx.x / warp_size; base < entries; base += together * warps) {
            T x[together];
#pragma unroll
            for (int i = 0; i < together; ++i)
                x[i] = packed.at<T>(factors[min(base + i * warps, entries - 1)].feature, row);
#pragma unroll
            for (int i = 0; i < together; ++i) {
                const int entry = base + i * warps;
                if (entry >= entries) break;
                const Located<T> found = locate(schedule.basis, factors[entry].level, x[i]);
                reinterpret_cast<T*>(table[entry].values)[lane] = found.value;
                reinterpret_cast<std::uint8_t*>(table[entry].cells)[lane] = found.cell;
            }
        }
        if (threadIdx.x < warp_size) reinterpret_cast<T*>(start.values)[lane] = weight;
        __syncthreads();
        if (!is_owner) continue;

        Vector<T, run> products[owner_tile / run];
        std::uint32_t keys[owner_tile / 4] = {};
#pragma unroll
        for (int i = 0; i < owner_tile / run; ++i) products[i] = start.values[i];
#pragma unroll 1
        for (int s = 0; s <= visit.steps; ++s) {
            const Step step = s < visit.steps ? schedule.steps[visit.first_step + s] : visit.last;
#pragma unroll
            for (int i = 0; i < owner_tile / run; ++i) {
                const Vector<T, run> value = table[step.entry].values[i];
#pragma unroll
                for (int q = 0; q < run; ++q) products[i].at[q] *= value.at[q];
            }
#pragma unroll
            for (int i = 0; i < owner_tile / 16; ++i) {
                const Vector<std::uint32_t, 4> cell = table[step.entry].cells[i];
#pragma unroll
                for (int q = 0; q < 4; ++q) keys[4 * i + q] = (keys[4 * i + q] << step.bits) + cell.at[q];
            }
        }
#pragma unroll
        for (int r = 0; r < owner_tile; ++r) {
            owned[(keys[r / 4] >> r % 4 * 8 & 0xFF) * owner_threads] += products[r / run].at[r % run];
        }
    }
    if (!is_owner) return;
    const double scale = sums.scale(blockIdx.y);
    for (int key = 0; key < 1 << visit.key_bits; ++key) {
        sums.add(blockIdx.y, visit.first_slot + key, owned[key * owner_threads], scale);
    }
}

template <class T>
class SubspaceKernels final : public BasisKernels {
public:
    SubspaceKernels(const Gpu& gpu, const BasisPlan& plan) : gpu_(gpu) {
        static_assert(most_owned_bytes / sizeof(T) <= 1 << BasisPlan::short_key_bits,
                      "an owned subspace is never thin");
        const std::size_t owned_bytes = gpu.shared_bytes < most_shared_bytes ? most_owned_bytes / 2 : most_owned_bytes;
        std::vector<const Subspace*> all;
        std::vector<const Subspace*> small;
        std::vector<const Subspace*> large;
        for (const Subspace& subspace : plan.subspaces) {
            all.push_back(&subspace);
            (sizeof(T) << subspace.key_bits <= owned_bytes ? small : large).push_back(&subspace);
        }
        // A warp takes as long as its longest product.
        std::ranges::stable_sort(small, {}, [](const Subspace* subspace) { return subspace->factors.size(); });
        const std::uint32_t* keys = keep(plan.keys);
        all_ = on_gpu({all, std::ssize(all)}, plan, keys);
        small_ = on_gpu({small, owner_threads}, plan, keys);
        large_ = on_gpu({large, std::ssize(large)}, plan, keys);
        allow_shared_memory(evaluate_by_walk<T>);
        allow_shared_memory(accumulate_by_walk<T>);
        allow_shared_memory(accumulate_by_owner<T>, BasisSchedule::most_table_entries * sizeof(BasisFactor));
    }

    void evaluate(MatrixView packed, const void* slots, MutableMatrixView values) const override {
        evaluate_by_walk<<<walk_blocks(packed, values.cols()), walk_threads, walk_bytes(all_), stream()>>>(
            all_, packed, static_cast<const T*>(slots), values);
    }

    void accumulate(MatrixView packed, const void* weights, Index columns, const FixedSums& sums) const override {
        if (small_.group_count > 0) {
            const Index slab = rows_per_slab(gpu_, packed.cols(), small_.group_count * columns);
            const dim3 blocks(small_.group_count * divide_up(packed.cols(), slab), columns);
            const auto bytes =
                (small_.table_entries + 1) * sizeof(OwnerEntry<T>) + (owner_threads * sizeof(T) << small_.key_bits);
            accumulate_by_owner<<<blocks, owner_threads, bytes, stream()>>>(small_, packed,
                                                                            static_cast<const T*>(weights), slab, sums);
        }
        if (large_.group_count > 0) {
            accumulate_by_walk<<<walk_blocks(packed, columns), walk_threads, walk_bytes(large_), stream()>>>(
                large_, packed, static_cast<const T*>(weights), sums);
        }
    }

private:
    template <class Kernel>
    void allow_shared_memory(Kernel* kernel, int static_bytes = 0) const {
        const int bytes = std::min(most_shared_bytes, gpu_.shared_bytes - static_bytes);
        check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
              "reserving shared memory");
    }

    static dim3 walk_blocks(MatrixView packed, Index columns) {
        return dim3(divide_up(packed.cols(), walk_tile<T>), columns);
    }
    /// The table, whose place the warps' sums then take.
    static std::size_t walk_bytes(const Schedule& schedule) {
        return walk_tile<T> *
               std::max(schedule.table_entries * (sizeof(T) + sizeof(std::uint32_t)), walk_warps * sizeof(T));
    }

    template <class Item>
    const Item* keep(const std::vector<Item>& items) {
        return static_cast<const Item*>(arrays_.emplace_back(copy_to_gpu(gpu_, items)).get());
    }

    Schedule on_gpu(const BasisSchedule& schedule, const BasisPlan& plan, const std::uint32_t* keys) {
        return {.groups = keep(schedule.groups),
                .factors = keep(schedule.factors),
                .families = keep(schedule.families),
                .visits = keep(schedule.visits),
                .steps = keep(schedule.steps),
                .keys = keys,
                .group_count = static_cast<int>(schedule.groups.size()),
                .table_entries = schedule.table_entries,
                .key_bits = schedule.key_bits,
                .nowhere = static_cast<std::int32_t>(plan.slots - 1),
                .basis = plan.basis};
    }

    const Gpu& gpu_;
    std::vector<std::shared_ptr<void>> arrays_;
    Schedule all_;
    Schedule small_;
    Schedule large_;
};

}  // namespace

std::unique_ptr<const BasisKernels> make_subspace_kernels(const Gpu& gpu, const BasisPlan& plan, DType dtype) {
    if (dtype == DType::float32) return std::make_unique<const SubspaceKernels<float>>(gpu, plan);
    return std::make_unique<const SubspaceKernels<double>>(gpu, plan);
}

}  // namespace mercer::cuda
