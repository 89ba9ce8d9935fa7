#include "backends/cuda/launch.cuh"
#include "backends/cuda/transfer.hpp"

namespace mercer::cuda {
namespace {

// A thread per element. Bound by memory.
__global__ void gather(MatrixView from, const Index* rows, MutableMatrixView to) {
    for (Index e = grid_index(); e < to.rows() * to.cols(); e += grid_stride()) {
        const Index row = e / to.cols();
        const Index col = e - row * to.cols();
        write(to, row, col, from(rows == nullptr ? row : rows[row], col));
    }
}

}  // namespace

void gather_on_card(MatrixView from, const Index* rows, MutableMatrixView to) {
    gather<<<blocks_for(to.rows() * to.cols()), default_threads, 0, stream()>>>(from, rows, to);
    check_launch("copying");
}

}  // namespace mercer::cuda
