#include "core/host_copy.hpp"

#include <algorithm>

#include "core/parallel.hpp"

namespace mercer {
namespace {

template <class From, class To>
void copy_range(MatrixView from, std::span<const Index> rows, MutableMatrixView to, Range range) {
    if (rows.empty() && from.is_contiguous() && to.is_contiguous()) {
        std::copy_n(&from.at<From>(range.first, 0), range.count * to.cols(), &to.at<To>(range.first, 0));
        return;
    }
    for (Index i = range.first; i < range.end(); ++i) {
        const Index row = rows.empty() ? i : rows[i];
        if (from.col_stride() == 1 && to.col_stride() == 1) {
            std::copy_n(&from.at<From>(row, 0), to.cols(), &to.at<To>(i, 0));
        } else {
            for (Index k = 0; k < to.cols(); ++k) to.at<To>(i, k) = static_cast<To>(from.at<From>(row, k));
        }
    }
}

}  // namespace

void copy_on_host(MatrixView from, std::span<const Index> rows, MutableMatrixView to, int threads) {
    if (to.empty()) return;
    with_type(from.dtype(), [&]<class From>(From) {
        with_type(to.dtype(), [&]<class To>(To) {
            parallel_ranges(threads, to.rows(), rows_per_task(to.cols()),
                            [&](Range range) { copy_range<From, To>(from, rows, to, range); });
        });
    });
}

}  // namespace mercer
