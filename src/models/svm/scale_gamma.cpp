#include <cmath>
#include <limits>
#include <numeric>

#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/retry.hpp"
#include "core/sparse.hpp"
#include "mercer/svm.hpp"
#include "ops/device/sharded_rows.hpp"
#include "ops/pairs/point_set.hpp"

namespace mercer {
namespace {

/// The count and mean of some numbers, and their squares about that mean.
struct Moments {
    double count = 0;
    double mean = 0;
    double squares = 0;

    /// Chan's formula.
    void include(const Moments& other) {
        if (other.count == 0) return;
        const double fraction = other.count / (count + other.count);
        const double shift = other.mean - mean;
        squares += other.squares + (count > 0 ? shift * shift * fraction * count : 0);
        mean += fraction * shift;
        count += other.count;
    }
};

Moments moments_of(const Context& context, MatrixView x) {
    const auto backend = context.impl().backend_for({static_cast<double>(x.rows() * x.cols()), x.space()});
    const Index step = std::max<Index>(backend->memory_budget() / 2 / (x.cols() * size_of(x.dtype())), 1);
    Moments all;
    for (Index first = 0; first < x.rows(); first += step) {
        const Range rows = piece_at(first, step, x.rows());
        const Matrix points = backend->resident(x.row_range(rows.first, rows.count), x.dtype());
        std::vector<double> means = backend->kernels().column_means(points);
        const double mean = std::accumulate(means.begin(), means.end(), 0.0) / static_cast<double>(x.cols());
        means.assign(means.size(), mean);
        const DeviceArray<double> centre(*backend, means);
        all.include({static_cast<double>(rows.count * x.cols()), mean,
                     checked_spread(*backend, points, centre.data(), {"X", rows.first}).total});
    }
    return all;
}

Moments moments_of(const Context& context, const SparseView& x) {
    check_layout(x);
    // So that rows which are trained on as dense ones give the same bits in either form.
    if (is_better_dense(x)) return moments_of(context, to_dense(x));
    Moments all;
    for (Index row = 0; row < x.rows(); ++row) {
        for (Index e = x.row_starts[row]; e < x.row_starts[row + 1]; ++e) {
            require(std::isfinite(x.values(e, 0)), "X contains NaN or infinity, in the row with index {}", row);
            all.include({1, x.values(e, 0), 0});
        }
    }
    all.include({static_cast<double>(x.rows()) * static_cast<double>(x.cols) - all.count, 0, 0});
    return all;
}

}  // namespace

double scale_gamma(const Context& context, const Samples& x) {
    return with_retries(context, [&](const Context& attempt) {
        const Communicator& ranks = *attempt.impl().communicator;
        const Moments moments = ranks.together([&] {
            const Index rows = sharded_shape(ranks, x.rows(), x.cols(), x.values().dtype(), "X").rows;
            require(rows > 0 && x.cols() > 0, "the data is empty: {} rows and {} features", rows, x.cols());
            Moments all;
            for (const Moments& of_rank :
                 ranks.each(x.sparse() != nullptr ? moments_of(attempt, *x.sparse()) : moments_of(attempt, x.values())))
                all.include(of_rank);
            return all;
        });
        const double variance = moments.squares / moments.count;
        require(std::isfinite(variance), "the variance of X overflows; scale the features");
        // The mean of equal values is not always exactly their value.
        const bool constant =
            std::sqrt(variance) <= 64 * std::numeric_limits<double>::epsilon() * std::abs(moments.mean);
        return constant ? 1 : 1 / (static_cast<double>(x.cols()) * variance);
    });
}

}  // namespace mercer
