#include "backends/cuda/backend.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backends/cuda/basis_ops.hpp"
#include "backends/cuda/block_ops.hpp"
#include "backends/cuda/dense_ops.hpp"
#include "backends/cuda/density_ops.hpp"
#include "backends/cuda/elementwise.hpp"
#include "backends/cuda/grid_ops.hpp"
#include "backends/cuda/image_ops.hpp"
#include "backends/cuda/kernel_ops.hpp"
#include "backends/cuda/loss_ops.hpp"
#include "backends/cuda/net_ops.hpp"
#include "backends/cuda/runtime.hpp"
#include "backends/cuda/shift_ops.hpp"
#include "backends/cuda/smo_ops.hpp"
#include "backends/cuda/spatial_ops.hpp"
#include "backends/cuda/transfer.hpp"
#include "backends/cuda/vote_ops.hpp"

namespace mercer::cuda {
namespace {

class CudaBackend final : public Backend {
public:
    CudaBackend(const Card& card, int threads, const MemoryBudget& budget)
        : card_(card),
          threads_(threads),
          budget_(budget),
          kernels_(card, budget.working),
          blocks_(card),
          dense_(card),
          losses_(card),
          smo_(card),
          votes_(card),
          spatial_(card),
          grids_(card),
          densities_(card),
          bases_(card),
          shifts_(card),
          images_(card),
          nets_(card, budget.working) {}

    std::string name() const override { return fmt::format("cuda:{}", card_.ordinal); }
    MemorySpace space() const override { return MemorySpace::cuda(card_.ordinal); }
    MemoryBudget budget() const override { return budget_; }
    double operations_per_slice() const override { return 1e11 * card_.multiprocessors / card_.float64_slowdown; }

    int threads() const override { return threads_; }
    int streams() const override { return 2; }
    std::shared_ptr<const Backend> shared_among(int ways) const override {
        return make_backend(card_.ordinal, std::max(threads_ / ways, 1), budget_.shared_among(ways));
    }

    const KernelOps& kernels() const override { return kernels_; }
    const BlockOps& blocks() const override { return blocks_; }
    const DenseOps& dense() const override { return dense_; }
    const LossOps& losses() const override { return losses_; }
    const SmoOps& smo() const override { return smo_; }
    const VoteOps& votes() const override { return votes_; }
    const SpatialOps& spatial() const override { return spatial_; }
    const GridOps& grids() const override { return grids_; }
    const DensityOps& densities() const override { return densities_; }
    const BasisOps& bases() const override { return bases_; }
    const ShiftOps& shifts() const override { return shifts_; }
    const ImageOps& images() const override { return images_; }
    const NetOps& nets() const override { return nets_; }

    std::shared_ptr<void> allocate(Index bytes) const override {
        const OnCard current(card_);
        return cuda::allocate(card_, bytes);
    }
    Matrix allocate_result(DType dtype, Index rows, Index cols) const override {
        const OnCard current(card_);
        return {allocate_unpooled(card_, rows * cols * size_of(dtype)), dtype, rows, cols, space()};
    }

    void zero(void* memory, Index bytes) const override {
        const OnCard current(card_);
        if (bytes > 0) check(cudaMemsetAsync(memory, 0, bytes, stream()), "clearing memory");
    }
    void upload(const void* host, void* device, Index bytes) const override {
        const OnCard current(card_);
        cuda::upload(host, device, bytes);
    }
    void download(const void* device, void* host, Index bytes) const override {
        const OnCard current(card_);
        cuda::download(device, host, bytes);
    }
    void gather(MatrixView from, std::span<const Index> rows, MutableMatrixView to) const override {
        const OnCard current(card_);
        transfer(card_, threads_, from, rows, to);
    }
    void fill(MutableMatrixView to, double value) const override {
        const OnCard current(card_);
        cuda::fill(to, value);
    }
    void add_scaled(MatrixView from, double factor, MutableMatrixView to) const override {
        const OnCard current(card_);
        cuda::add_scaled(from, factor, to);
    }
    void finish() const override {
        const OnCard current(card_);
        wait();
    }

private:
    const Card& card_;
    int threads_;
    MemoryBudget budget_;
    CudaKernelOps kernels_;
    CudaBlockOps blocks_;
    CudaDenseOps dense_;
    CudaLossOps losses_;
    CudaSmoOps smo_;
    CudaVoteOps votes_;
    CudaSpatialOps spatial_;
    CudaGridOps grids_;
    CudaDensityOps densities_;
    CudaBasisOps bases_;
    CudaShiftOps shifts_;
    CudaImageOps images_;
    CudaNetOps nets_;
};

const Card& card_at(int ordinal) { return *std::ranges::find(inventory().cards, ordinal, &Card::ordinal); }

}  // namespace

std::shared_ptr<const Backend> make_backend(int ordinal, int threads, const MemoryBudget& budget) {
    return std::make_shared<const CudaBackend>(card_at(ordinal), threads, budget);
}

DeviceMemory memory_of(int ordinal) {
    const Card& card = card_at(ordinal);
    const OnCard current(card);
    return {card.memory, available_memory(card)};
}

}  // namespace mercer::cuda
