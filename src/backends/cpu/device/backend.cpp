#include "backends/cpu/device/backend.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "backends/cpu/device/operators.hpp"
#include "backends/cpu/pairs/kernel_ops.hpp"
#include "backends/cpu/pairs/pair_loops.hpp"
#include "core/host_copy.hpp"
#include "core/parallel.hpp"
#include "core/system/cpus.hpp"
#include "core/system/host_memory.hpp"

namespace mercer::cpu {
namespace {

class CpuBackend final : public Backend {
public:
    CpuBackend(int threads, const MemoryBudget& budget)
        : Backend({.kernels = std::make_shared<const CpuKernelOps>(threads),
                   .blocks = make_block_ops(threads),
                   .dense = make_dense_ops(threads),
                   .losses = make_loss_ops(threads),
                   .smo = make_smo_ops(threads),
                   .spatial = make_spatial_ops(threads),
                   .gauss_transforms = make_gauss_transform_ops(threads),
                   .densities = make_density_ops(threads),
                   .bases = make_basis_ops(threads, budget.working),
                   .shifts = make_shift_ops(threads),
                   .nets = make_net_ops(threads)}),
          threads_(threads),
          budget_(budget) {}

    std::string name() const override { return "cpu"; }
    MemorySpace space() const override { return {}; }
    MemoryBudget budget() const override { return budget_; }
    double operations_per_slice() const override { return cpu::operations_per_slice(threads_) / float64_slowdown_; }
    double float64_slowdown() const override { return float64_slowdown_; }

    int threads() const override { return threads_; }
    int streams() const override { return 1; }
    std::shared_ptr<const Backend> shared_among(int ways) const override {
        return make_backend(std::max(threads_ / ways, 1), budget_.shared_among(ways));
    }

    void run(const tasks::Any& task) const override { run_task(threads_, task); }

    std::shared_ptr<void> allocate(Index bytes) const override { return allocate_host(bytes); }
    Matrix allocate_result(DType dtype, Index rows, Index cols) const override { return {dtype, rows, cols}; }

    void zero(void* memory, Index bytes) const override {
        parallel_ranges(threads_, bytes, Index{4} << 20,
                        [&](Range range) { std::memset(static_cast<char*>(memory) + range.first, 0, range.count); });
    }
    void upload(const void* host, void* device, Index bytes) const override {
        if (bytes > 0) std::memcpy(device, host, bytes);
    }
    void download(const void* device, void* host, Index bytes) const override {
        if (bytes > 0) std::memcpy(host, device, bytes);
    }
    void gather(MatrixView from, std::span<const Index> rows, MutableMatrixView to) const override {
        copy_on_host(from, rows, to, threads_);
    }
    void finish() const override {}

private:
    int threads_;
    MemoryBudget budget_;
    double float64_slowdown_ = float64_slowdown_for(2);
};

std::string processor_name() {
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line);) {
        const std::size_t colon = line.find(": ");
        if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
    }
    return "CPU";
}

}  // namespace

std::shared_ptr<const Backend> make_backend(int threads, const MemoryBudget& budget) {
    return std::make_shared<const CpuBackend>(threads, budget);
}

std::string describe() {
    return fmt::format("{}, {} threads, {}", processor_name(), default_thread_count(), instruction_set());
}

}  // namespace mercer::cpu
