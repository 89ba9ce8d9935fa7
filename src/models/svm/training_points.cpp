#include "models/svm/training_points.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "core/checks.hpp"
#include "mercer/svm.hpp"

namespace mercer {
namespace {

/// A fit computes about a third of the kernel matrix, and spends as long again reading it.
Workload fit_workload(MatrixView x) {
    const auto rows = static_cast<double>(x.rows());
    return {rows * rows * (operations_per_pair(x.cols()) + 64) / 3, x.space()};
}

const KernelTerm& only_term(const Kernel& kernel) {
    const std::vector<KernelTerm>& terms = kernel.impl().terms;
    require(terms.size() == 1 && terms.front().factor == 1,
            "an SVM takes one kernel, not a sum or a multiple such as {}; to multiply a kernel, multiply C instead",
            kernel.to_string());
    return terms.front();
}

Matrix reordered(const Backend& backend, MatrixView x, std::span<const Index> order, DType dtype) {
    if (const Index bytes = x.rows() * x.cols() * size_of(dtype); 2 * bytes > backend.memory_budget()) {
        throw OutOfMemory(
            fmt::format("training on {} needs over {}, and may use {}; raise max_memory or use fewer rows",
                        backend.name(), readable_size(2 * bytes), readable_size(backend.memory_budget())));
    }
    Matrix points = backend.scratch_matrix(dtype, x.rows(), x.cols());
    backend.gather(x, order, points.mutable_view());
    return points;
}

}  // namespace

TrainingPoints::TrainingPoints(const Context& context, const Kernel& kernel, MatrixView x, std::span<const Index> order,
                               DType dtype)
    : context_(context.impl()),
      x_(x),
      dtype_(dtype),
      backend_(context_.backend_for(fit_workload(x))),
      set_(*backend_, only_term(kernel), reordered(*backend_, x, order, dtype), {.name = "X", .rows = order}) {
    // The curvature adds up four kernel values.
    require(set_.largest_value() < std::numeric_limits<double>::max() / 4,
            "the kernel's values overflow; scale the features, or lower gamma or degree");
}

double TrainingPoints::rounding() const {
    // Values near float32's limit would overflow it, whatever they are multiplied by.
    if (dtype_ == DType::float32 && set_.largest_value() > 1e30) return infinity;
    return (dtype_ == DType::float32 ? 0x1p-23 : 0x1p-52) * set_.largest_value();
}

void TrainingPoints::solve(std::span<const Range> segments, DualProblems& problems, const DualOptions& options) const {
    solve_duals(context_, *backend_,
                {set_.plan(*backend_, set_.own()), set_.own().coordinates, segments, [&] { context_.poll(); }},
                problems, options);
}

Matrix TrainingPoints::rows_on_host(std::span<const Index> rows) const {
    Matrix chosen(dtype_, std::ssize(rows), x_.cols());
    backend_->gather(x_, rows, chosen.mutable_view());
    return chosen;
}

double scale_gamma(const Context& context, MatrixView x) {
    require(!x.empty(), "the data is empty: {} rows and {} features", x.rows(), x.cols());
    const auto entries = static_cast<double>(x.rows() * x.cols());
    const auto backend = context.impl().backend_for({entries, x.space()});

    // The squares about each chunk's own mean, pooled by Chan's formula.
    const Index step = std::max<Index>(backend->memory_budget() / 2 / (x.cols() * size_of(x.dtype())), 1);
    double mean = 0;
    double squares = 0;
    for (Index first = 0; first < x.rows(); first += step) {
        const Range rows = piece_at(first, step, x.rows());
        const Matrix points = backend->resident(x.row_range(rows.first, rows.count), x.dtype());
        std::vector<double> means = backend->kernels().column_means(points);
        const double own_mean = std::accumulate(means.begin(), means.end(), 0.0) / static_cast<double>(x.cols());
        means.assign(means.size(), own_mean);
        const DeviceArray<double> centre(*backend, means);
        squares += checked_spread(*backend, points, centre.data(), {"X", rows.first}).total;

        const double share = static_cast<double>(rows.count) / static_cast<double>(rows.end());
        if (first > 0) squares += (own_mean - mean) * (own_mean - mean) * share * static_cast<double>(first * x.cols());
        mean += share * (own_mean - mean);
    }
    const double variance = squares / entries;
    require(std::isfinite(variance), "the variance of X overflows; scale the features");
    // The mean of equal values is not always exactly their value.
    const bool constant = std::sqrt(variance) <= 64 * std::numeric_limits<double>::epsilon() * std::abs(mean);
    return constant ? 1 : 1 / (static_cast<double>(x.cols()) * variance);
}

}  // namespace mercer
