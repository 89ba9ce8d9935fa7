// What a model's parts must satisfy, whether a fit made them or a file.

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "mercer/svm.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "models/svm/prepared_support.hpp"

namespace mercer {
namespace {

void check_finite(MatrixView matrix) {
    require_part_on_host(matrix);
    require_finite_rows(matrix, "the model");
}

MatrixView as_column(const std::vector<double>& values) { return {values.data(), std::ssize(values), 1}; }

void check_shared(const Support& support, const FitSummary& summary, Index machines) {
    require(support.features() > 0, "the support vectors have no features");
    const Samples vectors = std::visit([](const auto& matrix) { return Samples(matrix); }, support.vectors);
    check_finite(vectors.values());
    if (support.kernel) {
        require(vectors.rows() == support.count(), "there are {} support vectors but {} row numbers for them",
                vectors.rows(), support.count());
    } else {
        require(vectors.rows() == 0 &&
                    std::ranges::all_of(support.rows, [&](Index row) { return row >= 0 && row < support.features(); }),
                "a model of precomputed values keeps no vectors, and names rows among its {} training rows",
                support.features());
    }
    for (const Index size :
         {std::ssize(summary.objectives), std::ssize(summary.iterations), std::ssize(summary.equivalents)}) {
        require(size == 0 || size == machines, "the lists of a fit's summary must be empty or have {} entries",
                machines);
    }
}

std::shared_ptr<const PreparedSupport> prepare(const std::shared_ptr<const SvcParts>& owner) {
    const SvcParts& parts = *owner;
    const Index classes = std::ssize(parts.classes);
    const Index pairs = classes * (classes - 1) / 2;
    const Index count = parts.support.count();
    require(classes >= 2 && std::ranges::adjacent_find(parts.classes, std::greater_equal()) == parts.classes.end(),
            "a classifier needs at least two classes, in ascending order");
    check_shared(parts.support, parts.summary, pairs);

    Index unassigned = count;
    for (const Index of_class : parts.support_counts)
        unassigned = of_class < 0 || of_class > unassigned ? -1 : unassigned - of_class;
    require(std::ssize(parts.support_counts) == classes && unassigned == 0,
            "support_counts must share the {} support vectors among the {} classes", count, classes);
    require(parts.coefficients.dtype() == DType::float64 && parts.coefficients.rows() == classes - 1 &&
                parts.coefficients.cols() == count,
            "coefficients must be {} × {} and float64", classes - 1, count);
    require(std::ssize(parts.intercepts) == pairs, "there are {} pairs of classes but {} intercepts", pairs,
            parts.intercepts.size());
    require(parts.sigmoid_slopes.size() == parts.sigmoid_offsets.size() &&
                (parts.sigmoid_slopes.empty() || std::ssize(parts.sigmoid_slopes) == pairs),
            "probabilities need a slope and an offset for each of the {} pairs of classes", pairs);
    check_finite(parts.coefficients);
    for (const auto* list : {&parts.intercepts, &parts.sigmoid_slopes, &parts.sigmoid_offsets})
        check_finite(as_column(*list));

    const MatrixView weights(parts.coefficients.view().data(), DType::float64, count, classes - 1, 1, count);
    return std::make_shared<const PreparedSupport>(owner, parts.support, weights, parts.support_counts);
}

/// For the models with one decision function.
template <class Parts>
std::shared_ptr<const PreparedSupport> prepare(const std::shared_ptr<const Parts>& owner) {
    const Parts& parts = *owner;
    const Index count = parts.support.count();
    check_shared(parts.support, parts.summary, 1);
    require(std::ssize(parts.coefficients) == count, "there are {} support vectors but {} coefficients", count,
            parts.coefficients.size());
    check_finite(as_column(parts.coefficients));
    check_finite({&parts.intercept, 1, 1});
    if constexpr (std::is_same_v<Parts, SvrParts>) check_finite(as_column({parts.laplace_scale.value_or(0)}));
    return std::make_shared<const PreparedSupport>(owner, parts.support, as_column(parts.coefficients),
                                                   std::vector{count});
}

}  // namespace

template <class Parts>
SvmModel<Parts>::SvmModel(Parts parts)
    : parts_(std::make_shared<const Parts>(std::move(parts))), prepared_(prepare(parts_)) {}

template class SvmModel<SvcParts>;
template class SvmModel<SvrParts>;
template class SvmModel<OneClassParts>;

}  // namespace mercer
