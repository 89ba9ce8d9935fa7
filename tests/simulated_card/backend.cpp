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
    GpuBackend(int threads, const std::shared_ptr<const Backend>& cpu)
        : Backend({std::make_shared<GpuKernelOps>(cpu->kernels()), std::make_shared<GpuBlockOps>(cpu->blocks()),
                   std::make_shared<GpuDenseOps>(cpu->dense()), std::make_shared<GpuLossOps>(cpu->losses()),
                   std::make_shared<GpuSmoOps>(*cpu), std::make_shared<GpuSpatialOps>(cpu->spatial()),
                   std::make_shared<GpuGaussTransformOps>(cpu->gauss_transforms()),
                   std::make_shared<GpuDensityOps>(cpu->densities()), std::make_shared<GpuBasisOps>(cpu->bases()),
                   std::make_shared<GpuShiftOps>(cpu->shifts()), std::make_shared<GpuNetOps>(cpu->nets())}),
          threads_(threads),
          cpu_(cpu) {}

    std::string name() const override { return "cuda:0"; }
    MemorySpace space() const override { return MemorySpace::cuda(0); }
    MemoryBudget budget() const override { return cpu_->budget(); }
    double operations_per_slice() const override { return cpu_->operations_per_slice(); }

    int threads() const override { return threads_; }
    int streams() const override { return 2; }
    std::shared_ptr<const Backend> shared_among(int ways) const override {
        return make_gpu_backend(0, std::max(threads_ / ways, 1), budget().shared_among(ways));
    }

    void run(const tasks::Any& task) const override { launch(*cpu_, &Backend::run, task); }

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
    void finish() const override { wait(); }

private:
    static void require_host(const void* pointer) {
        if (is_on_gpu(pointer)) fail("the GPU's memory is passed as the host's");
    }

    int threads_;
    std::shared_ptr<const Backend> cpu_;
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
    return std::make_shared<const simulated::GpuBackend>(threads, cpu::make_backend(1, budget));
}

DeviceMemory gpu_memory(int /*ordinal*/) { return {simulated::gpu_bytes, simulated::gpu_bytes}; }

}  // namespace mercer
