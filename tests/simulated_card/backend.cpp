// A GPU that the CPU plays, in place of runtime/gpu_cuda.cpp. It runs none of the CUDA back end's code.

#include "backends/cpu/device/backend.hpp"

#include <unistd.h>

#include <cstdlib>

#include "mercer/error.hpp"
#include "runtime/gpu.hpp"
#include "simulated_card/model_operators.hpp"
#include "simulated_card/net_operators.hpp"
#include "simulated_card/sum_operators.hpp"

namespace mercer {
namespace simulated {
namespace {

class GpuBackend final : public Backend {
public:
    // Only the calling thread may touch the GPU's memory, so it does all the work.
    GpuBackend(int threads, const MemoryBudget& budget) : threads_(threads), cpu_(cpu::make_backend(1, budget)) {}

    std::string name() const override { return "cuda:0"; }
    MemorySpace space() const override { return MemorySpace::cuda(0); }
    MemoryBudget budget() const override { return cpu_->budget(); }
    double operations_per_slice() const override { return cpu_->operations_per_slice(); }

    int threads() const override { return threads_; }
    int streams() const override { return 2; }
    std::shared_ptr<const Backend> shared_among(int ways) const override {
        return make_gpu_backend(0, std::max(threads_ / ways, 1), budget().shared_among(ways));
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

    std::shared_ptr<void> allocate(Index bytes) const override { return simulated::allocate(bytes, true); }
    Matrix allocate_result(DType dtype, Index rows, Index cols) const override {
        return {simulated::allocate(rows * cols * size_of(dtype), false), dtype, rows, cols, space()};
    }

    void zero(void* memory, Index bytes) const override {
        const OnGpu gpu;
        if (!gpu.is_nested() && bytes > 0) queue_use(memory, bytes, true);
        cpu_->zero(memory, bytes);
    }
    void upload(const void* host, void* device, Index bytes) const override {
        const OnGpu gpu;
        if (!gpu.is_nested() && bytes > 0) {
            require_host(host);
            queue_use(device, bytes, true);
        }
        cpu_->upload(host, device, bytes);
    }
    void download(const void* device, void* host, Index bytes) const override {
        const OnGpu gpu;
        if (!gpu.is_nested() && bytes > 0) {
            require_host(host);
            queue_use(device, bytes, false);
        }
        cpu_->download(device, host, bytes);
        wait();
    }
    void gather(MatrixView from, std::span<const Index> rows, MutableMatrixView to) const override {
        if (to.empty()) return;
        const OnGpu gpu;
        if (!gpu.is_nested()) {
            require_host(rows.data());
            from.space().is_host() ? require_host(from.data()) : use(from);
            to.space().is_host() ? require_host(to.data()) : use(to);
            if (to.space().is_host() && !from.space().is_host()) wait();
        }
        cpu_->gather(from, rows, to);
    }
    void fill(MutableMatrixView to, double value) const override { launch(*cpu_, &Backend::fill, to, value); }
    void add_scaled(MatrixView from, double factor, MutableMatrixView to) const override {
        launch(*cpu_, &Backend::add_scaled, from, factor, to);
    }
    void finish() const override { wait(); }

private:
    static void require_host(const void* pointer) {
        if (is_on_gpu(pointer)) fail("the GPU's memory is passed as the host's");
    }

    int threads_;
    std::shared_ptr<const Backend> cpu_;
    GpuKernelOps kernels_{cpu_->kernels()};
    GpuBlockOps blocks_{cpu_->blocks()};
    GpuDenseOps dense_{cpu_->dense()};
    GpuLossOps losses_{cpu_->losses()};
    GpuSmoOps smo_{*cpu_};
    GpuVoteOps votes_{cpu_->votes()};
    GpuSpatialOps spatial_{cpu_->spatial()};
    GpuGaussTransformOps grids_{cpu_->grids()};
    GpuDensityOps densities_{cpu_->densities()};
    GpuBasisOps bases_{cpu_->bases()};
    GpuShiftOps shifts_{cpu_->shifts()};
    GpuImageOps images_{cpu_->images()};
    GpuNetOps nets_{cpu_->nets()};
};

}  // namespace
}  // namespace simulated

GpuSurvey survey_gpus() {
    static const pid_t owner = getpid();
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    if (visible != nullptr && *visible == 0) return {{}, {}, "CUDA_VISIBLE_DEVICES hides the simulated GPU"};
    if (getpid() != owner) return {{}, {}, "CUDA does not work in a process forked after it started"};
    return {{0}, {{"cuda:0", "A GPU that the CPU simulates", simulated::gpu_bytes}}, ""};
}

AutomaticGpus automatic_gpus() { return {survey_gpus().ordinals, ""}; }

std::shared_ptr<const Backend> make_gpu_backend(int /*ordinal*/, int threads, const MemoryBudget& budget) {
    return std::make_shared<const simulated::GpuBackend>(threads, budget);
}

DeviceMemory gpu_memory(int /*ordinal*/) { return {simulated::gpu_bytes, simulated::gpu_bytes}; }

}  // namespace mercer
