#include "backends/cpu/device/backend.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "backends/cpu/approximate/gauss_transform_ops.hpp"
#include "backends/cpu/approximate/spatial_ops.hpp"
#include "backends/cpu/density/density_ops.hpp"
#include "backends/cpu/density/image_ops.hpp"
#include "backends/cpu/density/shift_ops.hpp"
#include "backends/cpu/device/dense_ops.hpp"
#include "backends/cpu/net/net_ops.hpp"
#include "backends/cpu/pairs/block_ops.hpp"
#include "backends/cpu/pairs/kernel_ops.hpp"
#include "backends/cpu/pairs/pair_loops.hpp"
#include "backends/cpu/regression/loss_ops.hpp"
#include "backends/cpu/sparse_grid/basis_ops.hpp"
#include "backends/cpu/svm/smo_ops.hpp"
#include "backends/cpu/svm/vote_ops.hpp"
#include "core/host_copy.hpp"
#include "core/parallel.hpp"
#include "core/system/cpus.hpp"
#include "core/system/host_memory.hpp"

namespace mercer::cpu {
namespace {

class CpuBackend final : public Backend {
public:
    CpuBackend(int threads, const MemoryBudget& budget)
        : threads_(threads),
          budget_(budget),
          kernels_(threads_),
          blocks_(threads_),
          dense_(threads_),
          losses_(threads_),
          smo_(threads_),
          votes_(threads_),
          spatial_(threads_),
          grids_(threads_),
          densities_(threads_),
          bases_(threads_, budget.working),
          shifts_(threads_),
          images_(threads_),
          nets_(threads_) {}

    std::string name() const override { return "cpu"; }
    MemorySpace space() const override { return {}; }
    MemoryBudget budget() const override { return budget_; }
    double operations_per_slice() const override { return cpu::operations_per_slice(threads_); }

    int threads() const override { return threads_; }
    int streams() const override { return 1; }
    std::shared_ptr<const Backend> shared_among(int ways) const override {
        return make_backend(std::max(threads_ / ways, 1), budget_.shared_among(ways));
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
    void fill(MutableMatrixView to, double value) const override {
        assign(to, [=](Index, Index) { return value; });
    }
    void add_scaled(MatrixView from, double factor, MutableMatrixView to) const override {
        assign(to, [=](Index row, Index col) { return to(row, col) + factor * from(row, col); });
    }
    void finish() const override {}

private:
    template <class Value>
    void assign(MutableMatrixView to, const Value& value) const {
        with_type(to.dtype(), [&]<class T>(T) {
            parallel_ranges(threads_, to.rows(), rows_per_task(to.cols()), [&](Range rows) {
                for (Index row = rows.first; row < rows.end(); ++row) {
                    for (Index col = 0; col < to.cols(); ++col) to.at<T>(row, col) = static_cast<T>(value(row, col));
                }
            });
        });
    }

    int threads_;
    MemoryBudget budget_;
    CpuKernelOps kernels_;
    CpuBlockOps blocks_;
    CpuDenseOps dense_;
    CpuLossOps losses_;
    CpuSmoOps smo_;
    CpuVoteOps votes_;
    CpuSpatialOps spatial_;
    CpuGaussTransformOps grids_;
    CpuDensityOps densities_;
    CpuBasisOps bases_;
    CpuShiftOps shifts_;
    CpuImageOps images_;
    CpuNetOps nets_;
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
