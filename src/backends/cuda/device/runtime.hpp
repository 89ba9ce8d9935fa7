#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "backends/cuda/device/gpu.hpp"

namespace mercer::cuda {

/// Each host thread has a queue of its own, which waits for CUDA's legacy default stream.
inline cudaStream_t stream() { return cudaStreamPerThread; }

/// Throws `DeviceError` or `AllocationFailure`. `action` completes "the GPU failed while ...".
void check(cudaError_t status, const char* action);

inline void check_launch(const char* action) { check(cudaGetLastError(), action); }
inline void wait() { check(cudaStreamSynchronize(stream()), "working"); }

/// Puts the thread's CUDA context back at the end of a scope. Restoring the device number instead would start a
/// context on GPU 0 for a thread that had none.
class KeptContext {
public:
    KeptContext();
    ~KeptContext();
    KeptContext(const KeptContext&) = delete;
    KeptContext& operator=(const KeptContext&) = delete;

private:
    void* context_ = nullptr;
    bool known_ = false;
};

/// Makes a GPU current for a scope. Everything below the back end's interfaces runs within one.
class OnGpu {
public:
    explicit OnGpu(const Gpu& gpu) { check(cudaSetDevice(gpu.ordinal), "starting"); }

private:
    KeptContext previous_;
};

/// Any build has this kernel for the same architectures as all the others.
const void* probe_kernel();

/// What the driver has free, and what Mercer's pool holds unused.
Index available_memory(const Gpu& gpu);

/// Working memory, which is taken and given back in the order of the calling thread's stream.
std::shared_ptr<void> allocate(const Gpu& gpu, Index bytes);
/// Memory that any stream may use: giving it back waits for the whole GPU.
std::shared_ptr<void> allocate_result(const Gpu& gpu, Index bytes);

template <class T>
std::shared_ptr<T> allocate_array(const Gpu& gpu, Index count) {
    return std::static_pointer_cast<T>(allocate(gpu, count * sizeof(T)));
}

template <class T>
std::shared_ptr<T> allocate_zeros(const Gpu& gpu, Index count) {
    std::shared_ptr<T> array = allocate_array<T>(gpu, count);
    check(cudaMemsetAsync(array.get(), 0, count * sizeof(T), stream()), "clearing memory");
    return array;
}

/// Copies between pageable host memory and the GPU. The host's side may be reused on return.
void upload(const void* host, void* device, Index bytes);
void download(const void* device, void* host, Index bytes);

}  // namespace mercer::cuda
