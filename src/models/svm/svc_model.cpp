#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/parallel.hpp"
#include "mercer/svm.hpp"
#include "models/svm/prediction.hpp"
#include "ops/pair_operator.hpp"

namespace mercer {

class SvcModel::Impl {
public:
    explicit Impl(SvcParts given) : parts(std::move(given)) {}

    /// The support vectors as an operator with a group per class, prepared on first use.
    const PairOperator& operator_for(const Backend& backend, DType dtype) const {
        const std::scoped_lock lock(mutex_);
        return operators_
            .try_emplace({backend.name(), dtype}, parts.kernel, parts.support_vectors, Origin{"support_vectors"}, dtype,
                         parts.support_counts)
            .first->second;
    }

    SvcParts parts;

private:
    mutable std::mutex mutex_;
    mutable std::map<std::pair<std::string, DType>, PairOperator> operators_;
};

namespace {

Index pair_count(const SvcParts& parts) { return std::ssize(parts.classes) * (std::ssize(parts.classes) - 1) / 2; }

bool all_finite(MatrixView matrix) {
    return with_type(matrix.dtype(), [&]<class T>(T) {
        const auto* values = static_cast<const T*>(matrix.data());
        int finite = 1;  // An integer and no early exit, so that the loop vectorises.
        for (Index i = 0; i < matrix.rows() * matrix.cols(); ++i) finite &= std::isfinite(values[i]) ? 1 : 0;
        return finite == 1;
    });
}

SvcParts checked(SvcParts parts) {
    const Index classes = std::ssize(parts.classes);
    const Index count = parts.support_vectors.rows();
    require(classes >= 2 && std::ranges::adjacent_find(parts.classes, std::greater_equal()) == parts.classes.end(),
            "a classifier needs at least two classes, in ascending order");
    require(parts.support_vectors.space().is_host() && parts.coefficients.space().is_host(),
            "a model's arrays must be in host memory");
    require(parts.support_vectors.cols() > 0, "the support vectors have no features");

    Index unassigned = count;
    for (const Index own : parts.support_counts) unassigned = own < 0 || own > unassigned ? -1 : unassigned - own;
    require(std::ssize(parts.support_counts) == classes && unassigned == 0,
            "support_counts must share the {} support vectors among the {} classes", count, classes);
    require(std::ssize(parts.support_rows) == count, "there are {} support vectors but {} support_rows", count,
            parts.support_rows.size());
    require(parts.coefficients.dtype() == DType::float64 && parts.coefficients.rows() == classes - 1 &&
                parts.coefficients.cols() == count,
            "coefficients must be {} × {} and float64", classes - 1, count);

    const Index pairs = pair_count(parts);
    require(std::ssize(parts.intercepts) == pairs, "there are {} pairs of classes but {} intercepts", pairs,
            parts.intercepts.size());
    for (const Index size : {std::ssize(parts.objectives), std::ssize(parts.iterations)}) {
        require(size == 0 || size == pairs, "objectives and iterations must be empty or have {} entries", pairs);
    }
    require(all_finite(parts.support_vectors) && all_finite(parts.coefficients) &&
                all_finite({parts.intercepts.data(), pairs, 1}),
            "the model contains NaN or infinity");
    return parts;
}

std::shared_ptr<const Backend> prediction_backend(const Context::Impl& context, const SvcParts& parts, MatrixView x) {
    const double pairs = static_cast<double>(x.rows()) * static_cast<double>(parts.support_vectors.rows());
    return context.backend_for({pairs * operations_per_pair(x.cols(), parts.coefficients.rows()), x.space()});
}

/// Calls use(row, decisions) with a value for each pair of classes. Rows run in parallel.
template <class Use>
void for_each_decision(const Context::Impl& context, const SvcModel& model, MatrixView x, const Use& use) {
    const SvcParts& parts = model.parts();
    const MatrixView vectors = parts.support_vectors;
    require(x.cols() == vectors.cols(), "X has {} features, but the model was trained on {}", x.cols(), vectors.cols());

    const Index classes = std::ssize(parts.classes);
    const Index others = classes - 1;
    const auto backend = prediction_backend(context, parts, x);
    const PairOperator& kernel = model.impl().operator_for(*backend, common_dtype(x.dtype(), vectors.dtype()));
    const MatrixView weights(parts.coefficients.view().data(), DType::float64, vectors.rows(), others, 1,
                             vectors.rows());

    // Each class's support vectors give one sum per other class, and a decision adds two of those.
    const Index most_sums_held = std::clamp<Index>(backend->memory_budget() / 4 / sizeof(double), 1, Index{1} << 24);
    const Index step = divide_up(most_sums_held, classes * others);
    Matrix sums(DType::float64, std::min(step, x.rows()), classes * others);
    for (Index first = 0; first < x.rows(); first += step) {
        const Range rows = piece_at(first, step, x.rows());
        kernel.reduce(*backend, Reduction::sum, {x.row_range(rows.first, rows.count), {"X", rows.first}}, weights,
                      sums.mutable_view().row_range(0, rows.count),
                      [&](double share) { context.report("predicting", (first + share * rows.count) / x.rows()); });
        parallel_ranges(context.options.threads, rows.count, rows_per_task(sums.cols()), [&](Range range) {
            std::vector<double> decisions;
            for (Index i = range.first; i < range.end(); ++i) {
                const double* own = &sums.view().at<double>(i, 0);
                decisions = parts.intercepts;
                for (Index a = 0, pair = 0; a < classes; ++a) {
                    for (Index b = a + 1; b < classes; ++b)
                        decisions[pair++] += own[a * others + b - 1] + own[b * others + a];
                }
                require(all_finite({decisions.data(), 1, std::ssize(decisions)}),
                        "the kernel overflows on the row of X with index {}; scale it as the training rows were",
                        first + i);
                use(first + i, decisions);
            }
        });
    }
}

}  // namespace

SvcModel::SvcModel(SvcParts parts) : impl_(std::make_shared<const Impl>(checked(std::move(parts)))) {}

const SvcParts& SvcModel::parts() const { return impl_->parts; }

std::string prediction_device(const Context& context, const SvcModel& model, MatrixView x) {
    return prediction_backend(context.impl(), model.parts(), x)->name();
}

Matrix decision_function(const Context& context, const SvcModel& model, MatrixView x) {
    Matrix decisions(DType::float64, x.rows(), pair_count(model.parts()));
    const MutableMatrixView out = decisions.mutable_view();
    for_each_decision(context.impl(), model, x, [&](Index row, const std::vector<double>& values) {
        std::ranges::copy(values, &out.at<double>(row, 0));
    });
    return decisions;
}

std::vector<Label> predict(const Context& context, const SvcModel& model, MatrixView x) {
    const std::vector<Label>& classes = model.parts().classes;
    std::vector<Label> labels(x.rows());
    for_each_decision(context.impl(), model, x, [&](Index row, const std::vector<double>& values) {
        std::vector<int> votes(classes.size());
        for (std::size_t a = 0, pair = 0; a < classes.size(); ++a) {
            for (std::size_t b = a + 1; b < classes.size(); ++b) ++votes[values[pair++] > 0 ? a : b];
        }
        labels[row] = classes[std::ranges::max_element(votes) - votes.begin()];
    });
    return labels;
}

}  // namespace mercer
