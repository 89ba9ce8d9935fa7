#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>

#include "backends/cuda/runtime.hpp"
#include "core/checks.hpp"
#include "core/numeric.hpp"

namespace mercer::cuda {
namespace {

/// What a pool keeps between calls, so that small ones need not go to the driver.
constexpr std::uint64_t retained_bytes = std::uint64_t{1} << 30;

cudaMemPool_t pool_of(const Card& card) {
    static std::mutex mutex;
    static std::map<int, cudaMemPool_t> pools;
    const std::scoped_lock lock(mutex);
    cudaMemPool_t& pool = pools[card.ordinal];
    if (pool == nullptr) {
        cudaMemPoolProps properties{};
        properties.allocType = cudaMemAllocationTypePinned;
        properties.location = {cudaMemLocationTypeDevice, card.ordinal};
        check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
        std::uint64_t threshold = retained_bytes;
        check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold), "creating a memory pool");
    }
    return pool;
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

}  // namespace

std::shared_ptr<void> allocate(const Card& card, Index bytes) {
    // Growing a pool is slower than a plain allocation, and pays only for what the pool then keeps.
    if (bytes > static_cast<Index>(retained_bytes / 2)) return allocate_unpooled(card, bytes);
    void* memory = nullptr;
    check_allocation(cudaMallocFromPoolAsync(&memory, std::max<Index>(bytes, 1), pool_of(card), stream()), bytes);
    return {memory, Release{card.ordinal, true}};
}

std::shared_ptr<void> allocate_unpooled(const Card& card, Index bytes) {
    void* memory = nullptr;
    check_allocation(cudaMalloc(&memory, std::max<Index>(bytes, 1)), bytes);
    return {memory, Release{card.ordinal, false}};
}

void upload(const void* host, void* device, Index bytes) {
    if (bytes > 0) check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream()), "uploading");
}

void download(const void* device, void* host, Index bytes) {
    if (bytes > 0) check(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream()), "downloading");
    wait();
}

}  // namespace mercer::cuda
