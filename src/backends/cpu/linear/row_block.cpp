#include "backends/cpu/linear/row_block.hpp"

#include <algorithm>
#include <vector>

#include "backends/cpu/linear/row_loops.hpp"
#include "core/parallel.hpp"

namespace mercer::cpu {
namespace {

/// Calls add(share, sums) for equal shares of some rows, which take `work` multiply-adds in all. The first share adds
/// to `out`. The others have sums of their own, as far as the work repays them and the budget holds them.
template <class Add>
void add_in_shares(const Backend& backend, Range rows, Index work, MutableMatrixView out, const Add& add) {
    constexpr Index least_work = 1 << 15;
    const Index size = out.rows() * out.cols();
    const Index by_memory = 1 + backend.memory_budget() / 8 / (size * Index{sizeof(double)});
    const Index ways = std::clamp<Index>(std::min(work / (least_work + 2 * size), by_memory), 1, backend.threads());
    std::vector<ColumnMatrix> others(ways - 1);
    parallel_for(backend.threads(), ways, [&](Index way) {
        const Range share = share_of(rows.count, ways, way);
        if (way > 0) others[way - 1] = ColumnMatrix(backend, out.rows(), out.cols());
        add(Range{rows.first + share.first, share.count}, way == 0 ? out : others[way - 1].view());
    });
    parallel_ranges(backend.threads(), out.rows(), rows_per_task(out.cols() * ways), [&](Range part) {
        for (const ColumnMatrix& other : others) {
            for (Index k = 0; k < out.cols(); ++k) {
                const double* from = &other.view().at<double>(part.first, k);
                double* to = &out.at<double>(part.first, k);
                std::transform(from, from + part.count, to, to, std::plus());
            }
        }
    });
}

}  // namespace

void CpuRowBlock::multiply(MatrixView w, Problems live, MutableMatrixView out) const {
    parallel_ranges(backend().threads(), rows().rows, rows_per_task(rows().entries_per_row()),
                    [&](Range some) { multiply_rows(rows(), some, w, live, out); });
}

void CpuRowBlock::add_transposed(MatrixView r, bool squares, MutableMatrixView out) const {
    add_in_shares(backend(), {0, rows().rows}, rows().entries() * out.cols(), out,
                  [&](Range some, MutableMatrixView sums) {
                      add_weighted_rows(rows(), some, r, squares, {}, first_problems(out.cols()), sums);
                  });
}

void CpuRowBlock::add_normal(MatrixView weights, MatrixView v, Problems live, MutableMatrixView out) const {
    add_in_shares(
        backend(), {0, rows().rows}, rows().entries() * out.cols(), out,
        [&](Range some, MutableMatrixView sums) { add_weighted_rows(rows(), some, weights, false, v, live, sums); });
}

void CpuRowBlock::add_gram(MatrixView weights, Range some, MutableMatrixView out) const {
    // A dense product does about 16 multiply-adds in the time of a scattered one.
    const Index entries = rows().entries_per_row();
    if (rows().is_dense() || 4 * entries > rows().features) return RowBlock::add_gram(weights, some, out);
    add_in_shares(backend(), some, some.count * entries * entries / 2, out,
                  [&](Range share, MutableMatrixView sums) { add_outer_products(rows(), share, weights, sums); });
}

}  // namespace mercer::cpu
