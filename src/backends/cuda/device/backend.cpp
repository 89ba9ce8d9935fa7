#include "backends/cuda/device/backend.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backends/cuda/approximate/gauss_transform_ops.hpp"
#include "backends/cuda/approximate/spatial_ops.hpp"
#include "backends/cuda/density/density_ops.hpp"
#include "backends/cuda/density/image_ops.hpp"
#include "backends/cuda/density/shift_ops.hpp"
#include "backends/cuda/device/dense_ops.hpp"
#include "backends/cuda/device/elementwise.hpp"
#include "backends/cuda/device/runtime.hpp"
#include "backends/cuda/device/transfer.hpp"
#include "backends/cuda/net/net_ops.hpp"
#include "backends/cuda/pairs/block_ops.hpp"
#include "backends/cuda/pairs/kernel_ops.hpp"
#include "backends/cuda/regression/loss_ops.hpp"
#include "backends/cuda/sparse_grid/basis_ops.hpp"
#include "backends/cuda/svm/smo_ops.hpp"
#include "backends/cuda/svm/vote_ops.hpp"

namespace mercer::cuda {
namespace {

class CudaBackend final : public Backend {
public:
    CudaBackend(const Gpu& gpu, int threads, const MemoryBudget& budget)
        : gpu_(gpu),
          threads_(threads),
          budget_(budget),
          kernels_(gpu, budget.working),
          blocks_(gpu),
          dense_(gpu),
          losses_(gpu),
          smo_(gpu),
          votes_(gpu),
          spatial_(gpu),
          grids_(gpu),
          densities_(gpu),
          bases_(gpu),
          shifts_(gpu),
          images_(gpu),
          nets_(gpu, budget.working) {}

    std::string name() const override { return fmt::format("cuda:{}", gpu_.ordinal); }
    MemorySpace space() const override { return MemorySpace::cuda(gpu_.ordinal); }
    MemoryBudget budget() const override { return budget_; }
    double operations_per_slice() const override { return 1e11 * gpu_.multiprocessors / gpu_.float64_slowdown; }

    int threads() const override { return threads_; }
    int streams() const override { return 2; }
    std::shared_ptr<const Backend> shared_among(int ways) const override {
        return make_backend(gpu_.ordinal, std::max(threads_ / ways, 1), budget_.shared_among(ways));
    }

    const KernelOps& kernels() const override { return kernels_; }
    const BlockOps& blocks() const override { return blocks_; }
    const DenseOps& dense() const override { return dense_; }
    const LossOps& losses() const override { return losses_; }
    const SmoOps& smo() const override { return smo_; }
    const VoteOps& votes() const override { return votes_; }
    const SpatialOps& spatial() const override { return spatial_; }
    const GaussTransformOps& grids() const override { return grids_; }
    const DensityOps& densities() const override { return densities_; }
    const BasisOps& bases() const override { return bases_; }
    const ShiftOps& shifts() const override { return shifts_; }
    const ImageOps& images() const override { return images_; }
    const NetOps& nets() const override { return nets_; }

    std::shared_ptr<void> allocate(Index bytes) const override {
        const OnGpu current(gpu_);
        return cuda::allocate(gpu_, bytes);
    }
    Matrix allocate_result(DType dtype, Index rows, Index cols) const override {
        const OnGpu current(gpu_);
        return {allocate_unpooled(gpu_, rows * cols * size_of(dtype)), dtype, rows, cols, space()};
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
    void fill(MutableMatrixView to, double value) const override {
        const OnGpu current(gpu_);
        cuda::fill(to, value);
    }
    void add_scaled(MatrixView from, double factor, MutableMatrixView to) const override {
        const OnGpu current(gpu_);
        cuda::add_scaled(from, factor, to);
    }
    void finish() const override {
        const OnGpu current(gpu_);
        wait();
    }

private:
    const Gpu& gpu_;
    int threads_;
    MemoryBudget budget_;
    CudaKernelOps kernels_;
    CudaBlockOps blocks_;
    CudaDenseOps dense_;
    CudaLossOps losses_;
    CudaSmoOps smo_;
    CudaVoteOps votes_;
    CudaSpatialOps spatial_;
    CudaGaussTransformOps grids_;
    CudaDensityOps densities_;
    CudaBasisOps bases_;
    CudaShiftOps shifts_;
    CudaImageOps images_;
    CudaNetOps nets_;
};

const Gpu& gpu_at(int ordinal) { return *std::ranges::find(inventory().gpus, ordinal, &Gpu::ordinal); }

}  // namespace

std::shared_ptr<const Backend> make_backend(int ordinal, int threads, const MemoryBudget& budget) {
    return std::make_shared<const CudaBackend>(gpu_at(ordinal), threads, budget);
}

DeviceMemory memory_of(int ordinal) {
    const Gpu& gpu = gpu_at(ordinal);
    const OnGpu current(gpu);
    return {gpu.memory, available_memory(gpu)};
}

}  // namespace mercer::cuda
