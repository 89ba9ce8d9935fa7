#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>

#include "backends/cuda/device/runtime.hpp"
#include "core/checks.hpp"
#include "core/numeric.hpp"

namespace mercer::cuda {
namespace {

/// What a pool keeps between calls, so that small ones need not go to the driver.
constexpr std::uint64_t retained_bytes = std::uint64_t{1} << 30;

cudaMemPool_t new_pool(const Gpu& gpu) {
    int supported = 0;
    check(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, gpu.ordinal), "starting");
    if (supported == 0 || std::getenv("MERCER_NO_MEMORY_POOL") != nullptr) return nullptr;
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, gpu.ordinal};
    cudaMemPool_t pool = nullptr;
    check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
    std::uint64_t threshold = retained_bytes;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold), "creating a memory pool");
    return pool;
}

/// Null where the driver has no pools, as on some virtual GPUs.
cudaMemPool_t pool_of(const Gpu& gpu) {
    static std::mutex mutex;
    static std::map<int, cudaMemPool_t> pools;
    const std::scoped_lock lock(mutex);
    if (const auto found = pools.find(gpu.ordinal); found != pools.end()) return found->second;
    return pools.emplace(gpu.ordinal, new_pool(gpu)).first->second;
}

/// Gives memory back from any thread. Errors are dropped: at exit the runtime may be gone already.
struct Release {
    int ordinal;
    bool pooled;

    void operator()(void* memory) const {
        const KeptContext previous;
        cudaSetDevice(ordinal);
        pooled ? cudaFreeAsync(memory, stream()) : cudaFree(memory);
        cudaGetLastError();
    }
};

void check_allocation(cudaError_t status, Index bytes) {
    if (status != cudaSuccess) check(status, fmt::format("allocating {}", readable_size(bytes)).c_str());
}

std::shared_ptr<void> allocate_unpooled(const Gpu& gpu, Index bytes) {
    void* memory = nullptr;
    cudaError_t status = cudaMalloc(&memory, std::max<Index>(bytes, 1));
    if (cudaMemPool_t pool = pool_of(gpu); status == cudaErrorMemoryAllocation && pool != nullptr) {
        cudaGetLastError();
        wait();  // The pool can give back only what the stream has finished with.
        check(cudaMemPoolTrimTo(pool, 0), "freeing memory");
        status = cudaMalloc(&memory, std::max<Index>(bytes, 1));
    }
    check_allocation(status, bytes);
    return {memory, Release{gpu.ordinal, false}};
}

/// The last few small results that were given back. The driver takes as long over one as a small call does in all.
class SpareResults {
public:
    static constexpr Index largest_bytes = Index{1} << 26;

    /// Null if there is none of this size.
    std::shared_ptr<void> take(int ordinal, Index bytes) {
        const std::scoped_lock lock(mutex_);
        const auto found = std::ranges::find_if(
            spares_, [&](const Spare& spare) { return spare.ordinal == ordinal && spare.bytes == bytes; });
        if (found == spares_.end()) return nullptr;
        std::shared_ptr<void> memory = std::move(found->memory);
        spares_.erase(found);
        return memory;
    }

    /// Waits for every stream that may still use it. Errors are dropped, as for `Release`.
    void keep(int ordinal, Index bytes, std::shared_ptr<void> memory) {
        constexpr std::size_t most_spares = 4;
        const KeptContext previous;
        const bool is_idle = cudaSetDevice(ordinal) == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess;
        cudaGetLastError();
        if (!is_idle) return;
        const std::scoped_lock lock(mutex_);
        spares_.push_back({ordinal, bytes, std::move(memory)});
        if (spares_.size() > most_spares) spares_.pop_front();
    }

private:
    struct Spare {
        int ordinal;
        Index bytes;
        std::shared_ptr<void> memory;
    };

    std::mutex mutex_;
    std::deque<Spare> spares_;
};

}  // namespace

Index available_memory(const Gpu& gpu) {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "starting");
    std::uint64_t reserved = 0;
    std::uint64_t used = 0;
    if (cudaMemPool_t pool = pool_of(gpu)) {
        check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used), "starting");
        check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &reserved), "starting");
    }
    return static_cast<Index>(free + reserved - std::min(used, reserved));
}

std::shared_ptr<void> allocate(const Gpu& gpu, Index bytes) {
    // Growing a pool is slower than a plain allocation, and pays only for what the pool then keeps.
    cudaMemPool_t pool = pool_of(gpu);
    if (pool == nullptr || bytes > static_cast<Index>(retained_bytes / 2)) return allocate_unpooled(gpu, bytes);
    void* memory = nullptr;
    check_allocation(cudaMallocFromPoolAsync(&memory, std::max<Index>(bytes, 1), pool, stream()), bytes);
    return {memory, Release{gpu.ordinal, true}};
}

std::shared_ptr<void> allocate_result(const Gpu& gpu, Index bytes) {
    if (bytes > SpareResults::largest_bytes) return allocate_unpooled(gpu, bytes);
    static const auto spares = std::make_shared<SpareResults>();
    std::shared_ptr<void> memory = spares->take(gpu.ordinal, bytes);
    if (!memory) memory = allocate_unpooled(gpu, bytes);
    return {memory.get(),
            [owner = spares, ordinal = gpu.ordinal, bytes, memory](void*) { owner->keep(ordinal, bytes, memory); }};
}

void upload(const void* host, void* device, Index bytes) {
    if (bytes > 0) check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream()), "uploading");
}

void download(const void* device, void* host, Index bytes) {
    if (bytes > 0) check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream()), "downloading");
    wait();
}

}  // namespace mercer::cuda
