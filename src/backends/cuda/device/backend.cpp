#include "backends/cuda/device/backend.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backends/cuda/device/dense_ops.hpp"
#include "backends/cuda/device/operators.hpp"
#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/device/speed.hpp"
#include "backends/cuda/device/transfer.hpp"
#include "backends/cuda/net/net_ops.hpp"
#include "backends/cuda/pairs/kernel_ops.hpp"
#include "backends/cuda/svm/smo_ops.hpp"

namespace mercer::cuda {
namespace {

class CudaBackend final : public Backend {
public:
    CudaBackend(const Gpu& gpu, int threads, const MemoryBudget& budget)
        : Backend({.kernels = std::make_shared<const CudaKernelOps>(gpu, budget.working),
                   .blocks = make_block_ops(gpu),
                   .dense = std::make_shared<const CudaDenseOps>(gpu),
                   .losses = make_loss_ops(gpu),
                   .smo = std::make_shared<const CudaSmoOps>(gpu),
                   .spatial = make_spatial_ops(gpu),
                   .gauss_transforms = make_gauss_transform_ops(gpu),
                   .densities = make_density_ops(gpu),
                   .bases = make_basis_ops(gpu),
                   .shifts = make_shift_ops(gpu),
                   .nets = std::make_shared<const CudaNetOps>(gpu, budget.working)}),
          gpu_(gpu),
          threads_(threads),
          budget_(budget) {}

    std::string name() const override { return fmt::format("cuda:{}", gpu_.ordinal); }
    MemorySpace space() const override { return MemorySpace::cuda(gpu_.ordinal); }
    MemoryBudget budget() const override { return budget_; }
    double operations_per_slice() const override { return speed_.operations_per_slice; }
    double float64_slowdown() const override { return speed_.float64_slowdown; }

    int threads() const override { return threads_; }
    int streams() const override { return 2; }
    std::shared_ptr<const Backend> shared_among(int ways) const override {
        return make_backend(gpu_.ordinal, std::max(threads_ / ways, 1), budget_.shared_among(ways));
    }

    void run(const tasks::Any& task) const override {
        const OnGpu current(gpu_);
        run_task(task);
    }

    std::shared_ptr<void> allocate(Index bytes) const override {
        const OnGpu current(gpu_);
        return cuda::allocate(gpu_, bytes);
    }
    Matrix allocate_result(DType dtype, Index rows, Index cols) const override {
        const OnGpu current(gpu_);
        return {cuda::allocate_result(gpu_, rows * cols * size_of(dtype)), dtype, rows, cols, space()};
    }

    void zero(void* memory, Index bytes) const override {
        const OnGpu current(gpu_);
        if (bytes > 0) check(cudaMemsetAsync(memory, 0, bytes, stream()), "clearing memory");
    }
    void upload(const void* host, void* device, Index bytes) const override {
        const OnGpu current(gpu_);
        cuda::upload(host, device, bytes);
    }
    void download(const void* device, void* host, Index bytes) const override {
        const OnGpu current(gpu_);
        cuda::download(device, host, bytes);
    }
    void gather(MatrixView from, std::span<const Index> rows, MutableMatrixView to) const override {
        const OnGpu current(gpu_);
        transfer(gpu_, threads_, from, rows, to);
    }
    void finish() const override {
        const OnGpu current(gpu_);
        wait();
    }

private:
    const Gpu& gpu_;
    Speed speed_{gpu_};
    int threads_;
    MemoryBudget budget_;
};

}  // namespace

std::shared_ptr<const Backend> make_backend(int ordinal, int threads, const MemoryBudget& budget) {
    return std::make_shared<const CudaBackend>(started_gpu(ordinal), threads, budget);
}

DeviceMemory memory_of(int ordinal) {
    const Gpu& gpu = started_gpu(ordinal);
    const OnGpu current(gpu);
    return {gpu.memory, available_memory(gpu)};
}

}  // namespace mercer::cuda
