#include "backends/cpu/device/dense_ops.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "backends/cpu/device/blas.hpp"
#include "core/host_copy.hpp"
#include "core/parallel.hpp"

namespace mercer::cpu {
namespace {

/// OpenBLAS has buffers for at least this many callers at once.
constexpr int most_blas_threads = 48;

/// Shares `count` rows or columns among the threads that `operations` multiply-adds repay.
void share_out(int threads, Index count, double operations, const std::function<void(Range)>& task) {
    constexpr double operations_per_thread = 2e5;
    const double worth =
        std::clamp<double>(operations / operations_per_thread, 1, std::min(threads, most_blas_threads));
    const int ways = static_cast<int>(worth);
    parallel_ranges(ways, count, round_up(divide_up(count, ways), 8), task);
}

double volume(MatrixView matrix, Index depth) {
    return static_cast<double>(matrix.rows() * matrix.cols()) * static_cast<double>(depth);
}

template <class Update>
void for_each_element(int threads, MutableMatrixView out, const Update& update) {
    parallel_ranges(threads, out.rows(), rows_per_task(out.cols()), [&](Range rows) {
        for (Index i = rows.first; i < rows.end(); ++i) {
            for (Index r = 0; r < out.cols(); ++r) update(i, r, out.at<double>(i, r));
        }
    });
}

}  // namespace

void CpuDenseOps::column_dots(MatrixView a, MatrixView b, MutableMatrixView out) const {
    constexpr Index rows_at_once = 8192;
    constexpr Index columns_at_once = 256;
    constexpr double one = 1;
    if (b.empty()) b = repeated(MatrixView(&one, 1, 1), a.rows(), a.cols());
    const Index cols = a.cols();
    const Index row_pieces = divide_up(a.rows(), rows_at_once);
    std::vector<double> partials(row_pieces * cols);
    const int threads = a.rows() < rows_per_task(cols) ? 1 : threads_;
    parallel_for(threads, row_pieces * divide_up(cols, columns_at_once), [&](Index task) {
        const Range rows = piece_at(task % row_pieces * rows_at_once, rows_at_once, a.rows());
        const Range columns = piece_at(task / row_pieces * columns_at_once, columns_at_once, cols);
        std::array<double, columns_at_once> sums{};
        for (Index i = rows.first; i < rows.end(); ++i) {
            for (Index r = 0; r < columns.count; ++r) {
                sums[r] += a.at<double>(i, columns.first + r) * b.at<double>(i, columns.first + r);
            }
        }
        std::copy_n(sums.begin(), columns.count, &partials[task % row_pieces * cols + columns.first]);
    });
    for (Index r = 0; r < cols; ++r) {
        double total = 0;
        for (Index piece = 0; piece < row_pieces; ++piece) total += partials[piece * cols + r];
        out.at<double>(0, r) = total;
    }
}

void CpuDenseOps::combine(std::span<const double> factors, MatrixView x, std::span<const double> keeps,
                          MutableMatrixView out) const {
    for_each_element(threads_, out, [=](Index i, Index r, double& own) {
        own = added_to(factors[r] * x.at<double>(i, r), keeps[r], own);
    });
}

void CpuDenseOps::apply(Rule rule, MatrixView a, MatrixView b, double keep, MutableMatrixView out) const {
    for_each_element(threads_, out, [=](Index i, Index r, double& own) {
        own = added_to(element_value(rule, a.at<double>(i, r), b.at<double>(i, r)), keep, own);
    });
}

void CpuDenseOps::multiply(double factor, MatrixView a, MatrixView b, double keep, MutableMatrixView out) const {
    if (out.empty()) return;
    // Some versions of OpenBLAS scale a vector by a `keep` of 0, which would preserve a NaN.
    if (keep == 0 && std::min(out.rows(), out.cols()) == 1) {
        constexpr double zero = 0;
        copy_on_host(repeated(MatrixView(&zero, 1, 1), out.rows(), out.cols()), {}, out, threads_);
    }
    if (out.cols() > out.rows()) return multiply(factor, transposed(b), transposed(a), keep, transposed(out));
    const SerialBlas blas;
    share_out(threads_, out.rows(), volume(out, a.cols()), [&](Range rows) {
        blas.multiply(factor, a.row_range(rows.first, rows.count), b, keep, out.row_range(rows.first, rows.count));
    });
}

void CpuDenseOps::add_gram(double factor, MatrixView a, MutableMatrixView out) const {
    if (a.empty()) return;
    const SerialBlas blas;
    const int threads = std::min(threads_, most_blas_threads);
    // Strips of columns, the longest first.
    const Index width = std::max<Index>(round_up(divide_up(out.cols(), 4 * threads), 8), 64);
    parallel_ranges(threads, out.cols(), width, [&](Range columns) {
        const MatrixView own = a.row_range(columns.first, columns.count);
        const MutableMatrixView strip = out.col_range(columns.first, columns.count);
        blas.add_gram(factor, own, strip.row_range(columns.first, columns.count));
        if (const Index below = out.rows() - columns.end(); below > 0) {
            blas.multiply(factor, a.row_range(columns.end(), below), transposed(own), 1,
                          strip.row_range(columns.end(), below));
        }
    });
}

bool CpuDenseOps::factorise(MutableMatrixView matrix) const { return matrix.empty() || SerialBlas().factorise(matrix); }

void CpuDenseOps::solve_triangular(MatrixView lower, bool transpose, MutableMatrixView x) const {
    if (x.empty()) return;
    const SerialBlas blas;
    share_out(threads_, x.cols(), volume(x, x.rows()), [&](Range columns) {
        blas.solve_triangular(lower, transpose, x.col_range(columns.first, columns.count));
    });
}

}  // namespace mercer::cpu
