#include "ops/device/dense_ops.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "backends/cpu/device/blas.hpp"
#include "backends/cpu/device/operators.hpp"
#include "core/host_copy.hpp"
#include "core/parallel.hpp"

namespace mercer::cpu {
namespace {

/// Divides `count` rows or columns among as many threads as `operations` multiply-adds can keep busy.
void share_out(int threads, Index count, double operations, const std::function<void(Range)>& task) {
    constexpr double operations_per_thread = 2e5;
    const double worth =
        std::clamp<double>(operations / operations_per_thread, 1, std::min(threads, SerialBlas::most_callers));
    const int ways = static_cast<int>(worth);
    parallel_ranges(ways, count, round_up(divide_up(count, ways), 8), task);
}

double volume(MatrixView matrix, Index depth) {
    return static_cast<double>(matrix.rows() * matrix.cols()) * static_cast<double>(depth);
}

class CpuDenseOps final : public DenseOps {
public:
    explicit CpuDenseOps(int threads) : threads_(threads) {}

    void column_dots(MatrixView a, MatrixView b, MutableMatrixView out) const override {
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

    void multiply(double factor, MatrixView a, MatrixView b, double keep, MutableMatrixView out) const override {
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

    void add_gram(double factor, MatrixView a, MutableMatrixView out) const override {
        if (a.empty()) return;
        const SerialBlas blas;
        const int threads = std::min(threads_, SerialBlas::most_callers);
        // Strips of columns, the longest first.
        const Index width = std::max<Index>(round_up(divide_up(out.cols(), 4 * threads), 8), 64);
        parallel_ranges(threads, out.cols(), width, [&](Range columns) {
            const MatrixView strip_rows = a.row_range(columns.first, columns.count);
            const MutableMatrixView strip = out.col_range(columns.first, columns.count);
            blas.add_gram(factor, strip_rows, strip.row_range(columns.first, columns.count));
            if (const Index below = out.rows() - columns.end(); below > 0) {
                blas.multiply(factor, a.row_range(columns.end(), below), transposed(strip_rows), 1,
                              strip.row_range(columns.end(), below));
            }
        });
    }

    bool factorise(MutableMatrixView matrix) const override { return matrix.empty() || SerialBlas().factorise(matrix); }

    void solve_triangular(MatrixView lower, bool transpose, MutableMatrixView x) const override {
        if (x.empty()) return;
        const SerialBlas blas;
        share_out(threads_, x.cols(), volume(x, x.rows()), [&](Range columns) {
            blas.solve_triangular(lower, transpose, x.col_range(columns.first, columns.count));
        });
    }

    std::vector<double> diagonalise(MutableMatrixView matrix) const override {
        return matrix.empty() ? std::vector<double>() : SerialBlas().diagonalise(matrix);
    }

    Index panel_width() const override { return 256; }

private:
    int threads_;
};

}  // namespace

std::shared_ptr<const DenseOps> make_dense_ops(int threads) { return std::make_shared<const CpuDenseOps>(threads); }

}  // namespace mercer::cpu
