#include "models/net/examples.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/checks.hpp"
#include "core/host_copy.hpp"
#include "core/numeric.hpp"
#include "core/sparse.hpp"

namespace mercer {
namespace {

/// Moves a random fraction of the training rows to the held-out ones; for a classifier, that fraction of each class.
void hold_out(Examples& examples, const NetTargets& targets, double fraction, NumpyRandom& random) {
    std::vector<Index> order = std::exchange(examples.training, {});
    random.shuffle(order);
    const Index rows = std::ssize(order);
    const auto count = static_cast<Index>(std::ceil(fraction * static_cast<double>(rows)));
    const bool by_class = targets.classifies && targets.values.cols() == 1;
    if (by_class) std::ranges::stable_sort(order, {}, [&](Index row) { return targets.values(row, 0); });
    for (Index i = 0, owed = 0; i < rows; ++i) {
        owed += count;
        const bool held = by_class ? owed >= rows : i < count;
        owed %= rows;
        (held ? examples.held : examples.training).push_back(order[i]);
    }
    if (by_class) random.shuffle(examples.training);
}

}  // namespace

std::vector<double> Examples::target_offsets() const {
    constexpr double far = 10;
    std::vector<double> offsets(target_means.size());
    for (std::size_t k = 0; k < offsets.size(); ++k) {
        const double size = std::abs(target_means[k]);
        const double deviation = std::sqrt(target_variances[k]);
        // One row, as `partial_fit` may get, has no spread to go by.
        if (size > far * deviation && deviation > 1e-12 * size) offsets[k] = target_means[k];
    }
    return offsets;
}

double Examples::mean_square_target() const {
    double sum = 0;
    for (std::size_t k = 0; const double offset : target_offsets()) {
        sum += target_variances[k] + std::pow(target_means[k] - offset, 2);
        ++k;
    }
    return sum;
}

Examples make_examples(const Communicator& ranks, const Samples& x, const NetTargets& targets, DType dtype,
                       const NetOptions& options, NumpyRandom& random) {
    const Index columns = targets.values.cols();
    Examples examples{x, Matrix(dtype, x.rows(), 1 + columns), numbers_in({0, x.rows()}), {}};
    const bool validates = options.early_stopping && options.solver != NetSolver::lbfgs;
    if (validates) hold_out(examples, targets, options.validation_fraction, random);

    const auto weight_of = [&](Index row) { return targets.weights.empty() ? 1 : targets.weights[row]; };
    std::array<double, 4> totals{static_cast<double>(examples.training.size()),
                                 static_cast<double>(examples.held.size())};
    auto& [rows, held_rows, weight, held_weight] = totals;
    for (const Index row : examples.held) held_weight += weight_of(row);
    for (const Index row : examples.training) weight += weight_of(row);
    ranks.sum(totals);
    require(!validates || (rows >= 1 && held_rows >= 2 && held_weight > 0),
            "early stopping holds out {} of {} samples, and needs at least two with some weight, and one to train on; "
            "change validation_fraction",
            held_rows, rows + held_rows);
    require(weight > 0, "the weight of every training row is zero");
    require(weight < infinity, "the sample weights overflow when they are added; scale them down");
    examples.total_rows = static_cast<Index>(rows);
    examples.mean_weight = weight / rows;
    const double total_weight = weight;
    const auto column_means = [&](const auto& term) {
        std::vector<double> means(columns);
        for (const Index row : examples.training) {
            for (Index k = 0; k < columns; ++k)
                means[k] += weight_of(row) / total_weight * term(targets.values(row, k), k);
        }
        ranks.sum(means);
        return means;
    };
    examples.target_means = column_means([](double y, Index /*k*/) { return y; });
    examples.target_variances =
        column_means([&](double y, Index k) { return std::pow(y - examples.target_means[k], 2); });

    const MutableMatrixView labels = examples.labels.mutable_view();
    copy_on_host(targets.values, {}, labels.col_range(1, columns), 1);
    with_type(dtype, [&]<class T>(T) {
        for (Index i = 0; i < x.rows(); ++i) labels.at<T>(i, 0) = static_cast<T>(weight_of(i) / examples.mean_weight);
    });
    return examples;
}

void require_finite_features(const Backend& backend, MatrixView rows, Index first) {
    if (std::isfinite(backend.nets().sum_of_squares(rows))) return;
    Matrix copy(rows.dtype(), rows.rows(), rows.cols());
    backend.copy(rows, copy.mutable_view());
    for (Index i = 0; i < copy.rows(); ++i) {
        for (Index k = 0; k < copy.cols(); ++k) {
            require(std::isfinite(copy(i, k)), "X contains NaN or infinity, in the row with index {}", first + i);
        }
    }
}

void require_finite_features(const SparseView& x) {
    check_layout(x);
    for (Index i = 0; i < x.rows(); ++i) {
        for (Index e = x.row_starts[i]; e < x.row_starts[i + 1]; ++e)
            require(std::isfinite(x.values(e, 0)), "X contains NaN or infinity, in the row with index {}", i);
    }
}

}  // namespace mercer
