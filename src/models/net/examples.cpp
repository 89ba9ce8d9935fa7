#include "models/net/examples.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/checks.hpp"
#include "core/host_copy.hpp"
#include "core/numeric.hpp"

namespace mercer {
namespace {

/// Moves a random share of the training rows to the held ones: of a classifier's, that share of each class.
void hold_out(Examples& examples, const NetTargets& targets, double share, NumpyRandom& random) {
    std::vector<Index> order = std::exchange(examples.training, {});
    random.shuffle(order);
    const Index rows = std::ssize(order);
    const auto count = static_cast<Index>(std::ceil(share * static_cast<double>(rows)));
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

Examples make_examples(const Communicator& ranks, MatrixView x, const NetTargets& targets, DType dtype,
                       const NetOptions& options, NumpyRandom& random) {
    const Index columns = targets.values.cols();
    Examples examples{x, Matrix(dtype, x.rows(), 1 + columns), std::vector<Index>(x.rows()), {}};
    std::iota(examples.training.begin(), examples.training.end(), 0);
    const bool validates = options.early_stopping && options.solver != NetSolver::lbfgs;
    if (validates) hold_out(examples, targets, options.validation_fraction, random);

    const auto weight_of = [&](Index row) { return targets.weights.empty() ? 1 : targets.weights[row]; };
    std::array<double, 5> totals{static_cast<double>(examples.training.size()),
                                 static_cast<double>(examples.held.size())};
    auto& [rows, held_rows, weight, held_weight, squares] = totals;
    for (const Index row : examples.held) held_weight += weight_of(row);
    for (const Index row : examples.training) {
        weight += weight_of(row);
        for (Index k = 0; k < columns; ++k) squares += weight_of(row) * std::pow(targets.values(row, k), 2);
    }
    ranks.sum(totals);
    require(!validates || (rows >= 1 && held_rows >= 2 && held_weight > 0),
            "early stopping holds out {} of {} samples, and needs at least two with some weight, and one to train on; "
            "change validation_fraction",
            held_rows, rows + held_rows);
    require(weight > 0, "the weight of every training row is zero");
    require(weight < infinity, "the sample weights overflow when they are added; scale them down");
    examples.total_rows = static_cast<Index>(rows);
    examples.mean_weight = weight / rows;
    examples.mean_square_target = squares / weight;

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

}  // namespace mercer
