// Large matrices cross the bus through two pinned buffers: the host's threads gather and convert rows in one while
// the copy engine moves the other. That is several times faster than a copy from pageable memory.

#include "backends/cuda/device/transfer.hpp"

#include <array>
#include <mutex>
#include <vector>

#include "backends/cuda/device/operators.hpp"
#include "backends/cuda/device/runtime.hpp"
#include "core/host_copy.hpp"
#include "core/numeric.hpp"
#include "ops/device/tasks.hpp"

namespace mercer::cuda {
namespace {

constexpr Index staging_bytes = Index{8} << 20;
constexpr Index smallest_staged_copy = Index{256} << 10;

/// A pinned buffer and the event of its last copy. Pinning is slow, so buffers are kept for the next transfer.
class Staging {
public:
    Staging() {
        {
            const std::scoped_lock lock(mutex);
            if (!idle.empty()) {
                memory_ = idle.back();
                idle.pop_back();
            }
        }
        if (memory_ == nullptr) check(cudaHostAlloc(&memory_, staging_bytes, cudaHostAllocPortable), "pinning memory");
        check(cudaEventCreateWithFlags(&copied_, cudaEventDisableTiming), "creating an event");
    }
    ~Staging() {
        cudaEventSynchronize(copied_);
        cudaEventDestroy(copied_);
        const std::scoped_lock lock(mutex);
        idle.push_back(memory_);
    }
    Staging(const Staging&) = delete;
    Staging& operator=(const Staging&) = delete;

    /// The buffer as a matrix shaped like `like`, once its last copy is done.
    MutableMatrixView ready(MatrixView like) const {
        check(cudaEventSynchronize(copied_), "copying");
        return {memory_, like.dtype(), like.rows(), like.cols(), like.cols(), 1};
    }
    void send(MutableMatrixView to) const { copy(to.data(), memory_, to); }
    void receive(MatrixView from) const { copy(memory_, from.data(), from); }

private:
    void copy(void* to, const void* from, MatrixView shape) const {
        const Index bytes = shape.rows() * shape.cols() * size_of(shape.dtype());
        check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "copying");
        check(cudaEventRecord(copied_, stream()), "copying");
    }

    static inline std::mutex mutex;
    static inline std::vector<void*> idle;

    void* memory_ = nullptr;
    cudaEvent_t copied_ = nullptr;
};

Index row_bytes(MatrixView view) { return view.cols() * size_of(view.dtype()); }

bool repays_staging(MatrixView view) {
    return view.rows() * row_bytes(view) >= smallest_staged_copy && row_bytes(view) <= staging_bytes;
}

Matrix contiguous_like(const Gpu& gpu, MatrixView view) {
    return {allocate(gpu, view.rows() * row_bytes(view)), view.dtype(), view.rows(), view.cols(),
            MemorySpace::cuda(gpu.ordinal)};
}

/// `to` is contiguous.
void send(int threads, MatrixView from, std::span<const Index> rows, MutableMatrixView to) {
    if (!repays_staging(to)) {
        if (rows.empty() && from.is_contiguous() && from.dtype() == to.dtype()) {
            return upload(from.data(), to.data(), to.rows() * row_bytes(to));
        }
        Matrix gathered(to.dtype(), to.rows(), to.cols());
        copy_on_host(from, rows, gathered.mutable_view(), threads);
        upload(gathered.view().data(), to.data(), to.rows() * row_bytes(to));
        return;
    }
    const std::array<Staging, 2> buffers;
    const Index step = staging_bytes / row_bytes(to);
    for (Index first = 0; first < to.rows(); first += step) {
        const Staging& buffer = buffers[first / step % 2];
        const MutableMatrixView piece = to.row_range(first, piece_at(first, step, to.rows()).count);
        if (rows.empty()) {
            copy_on_host(from.row_range(first, piece.rows()), {}, buffer.ready(piece), threads);
        } else {
            copy_on_host(from, rows.subspan(first, piece.rows()), buffer.ready(piece), threads);
        }
        buffer.send(piece);
    }
}

/// `from` is contiguous.
void receive(int threads, MatrixView from, MutableMatrixView to) {
    if (!repays_staging(from)) {
        Matrix received(from.dtype(), from.rows(), from.cols());
        download(from.data(), received.mutable_view().data(), from.rows() * row_bytes(from));
        copy_on_host(received, {}, to, threads);
        return;
    }
    const std::array<Staging, 2> buffers;
    const Index step = staging_bytes / row_bytes(from);
    const auto piece = [&](Index first) { return from.row_range(first, piece_at(first, step, from.rows()).count); };
    buffers[0].receive(piece(0));
    for (Index first = 0; first < from.rows(); first += step) {
        const Index turn = first / step % 2;
        if (first + step < from.rows()) buffers[1 - turn].receive(piece(first + step));
        copy_on_host(buffers[turn].ready(piece(first)), {}, to.row_range(first, piece(first).rows()), threads);
    }
}

}  // namespace

void transfer(const Gpu& gpu, int threads, MatrixView from, std::span<const Index> rows, MutableMatrixView to) {
    if (to.empty()) return;
    const bool from_host = from.space().is_host();
    const bool to_host = to.space().is_host();
    if (from_host && to_host) {
        copy_on_host(from, rows, to, threads);
    } else if (!from_host && !to_host) {
        const auto list = rows.empty() ? nullptr : allocate_array<Index>(gpu, std::ssize(rows));
        upload(rows.data(), list.get(), static_cast<Index>(rows.size_bytes()));
        run_task(tasks::GatherRows{from, list.get(), to});
    } else if (from_host && to.is_contiguous()) {
        send(threads, from, rows, to);
    } else if (to_host && from.is_contiguous() && rows.empty()) {
        receive(threads, from, to);
    } else {
        Matrix between = contiguous_like(gpu, to);
        transfer(gpu, threads, from, rows, between.mutable_view());
        transfer(gpu, threads, between, {}, to);
    }
}

}  // namespace mercer::cuda
