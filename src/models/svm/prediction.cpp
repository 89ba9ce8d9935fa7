#include "models/svm/prediction.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/retry.hpp"
#include "models/svm/prepared_support.hpp"
#include "ops/device/tasks.hpp"

namespace mercer {
namespace {

/// `answers` are contiguous and on the host, from the row with index `first` on.
void require_finite(MatrixView answers, Index first) {
    const std::span values(static_cast<const double*>(answers.data()), answers.rows() * answers.cols());
    const auto bad = std::ranges::find_if_not(values, [](double value) { return std::isfinite(value); });
    if (bad == values.end()) return;
    throw InvalidArgument(fmt::format(
        "the kernel overflows on the row of X with index {}, or is NaN there; scale it as the training rows were",
        first + (bad - values.begin()) / answers.cols()));
}

/// Calls use(backend, rows, sums) with the one-vs-one sums of one run of rows after another.
void for_each_pair_sums(const Context& context, const SvcModel& model, const Samples& x,
                        const std::function<void(const Backend&, Range, const PairSums&)>& use) {
    return with_retries(context, [&](const Context& attempt) {
        const SvcParts& parts = model.parts();
        model.impl().for_each_sums(attempt.impl(), x, [&](const Backend& backend, Range rows, MatrixView sums) {
            const DeviceArray<double> intercepts(backend, parts.intercepts);
            use(backend, rows,
                {static_cast<const double*>(sums.data()), intercepts.data(), rows.count, std::ssize(parts.classes)});
        });
    });
}

/// A matrix with a row for each row of `x`, which `fill` writes for one run of rows after another, on the device.
Matrix answers(const Context& context, const SvcModel& model, const Samples& x, Index cols,
               const std::function<void(const Backend&, const PairSums&, double*)>& fill) {
    Matrix all(DType::float64, x.rows(), cols);
    for_each_pair_sums(context, model, x, [&](const Backend& backend, Range rows, const PairSums& sums) {
        const MutableMatrixView out = all.mutable_view().row_range(rows.first, rows.count);
        on_device(backend, out, false, [&](MutableMatrixView to) { fill(backend, sums, elements<double>(to)); });
        require_finite(out, rows.first);
    });
    return all;
}

template <class Parts>
std::vector<double> only_decision(const Context& context, const SvmModel<Parts>& model, const Samples& x) {
    return with_retries(context, [&](const Context& attempt) {
        std::vector<double> decisions(x.rows());
        model.impl().for_each_sums(attempt.impl(), x, [&](const Backend& backend, Range rows, MatrixView sums) {
            const MutableMatrixView batch_out(&decisions[rows.first], rows.count, 1);
            backend.copy(sums, batch_out);
            for (double& value : std::span(decisions).subspan(rows.first, rows.count)) value += model.parts().intercept;
            require_finite(batch_out, rows.first);
        });
        return decisions;
    });
}

}  // namespace

std::string prediction_device(const Context& context, const PreparedSupport& support, const Samples& x) {
    return context.impl().backend_for(support.workload(x))->name();
}

Matrix decision_function(const Context& context, const SvcModel& model, const Samples& x) {
    return answers(context, model, x, std::ssize(model.parts().intercepts),
                   [](const Backend& backend, const PairSums& sums, double* out) {
                       backend.run(tasks::WriteDecisions{sums, out});
                   });
}

Matrix class_scores(const Context& context, const SvcModel& model, const Samples& x) {
    const Index classes = std::ssize(model.parts().classes);
    if (classes == 2) {
        Matrix scores = decision_function(context, model, x);
        for (double& score : std::span(elements<double>(scores.mutable_view()), scores.rows())) score = -score;
        return scores;
    }
    return answers(context, model, x, classes, [](const Backend& backend, const PairSums& sums, double* out) {
        backend.run(tasks::ScoreClasses{sums, out});
    });
}

std::vector<Label> predict(const Context& context, const SvcModel& model, const Samples& x) {
    std::vector<Label> labels(x.rows());
    for_each_pair_sums(context, model, x, [&](const Backend& backend, Range rows, const PairSums& sums) {
        const std::vector<double> places = winners(backend, sums);
        require_finite({places.data(), rows.count, 1}, rows.first);
        std::ranges::transform(places, &labels[rows.first],
                               [&](double place) { return model.parts().classes[static_cast<Index>(place)]; });
    });
    return labels;
}

Matrix predict_proba(const Context& context, const SvcModel& model, const Samples& x) {
    const SvcParts& parts = model.parts();
    require(!parts.sigmoid_slopes.empty(), "the model has no probabilities; train it with the option probability");
    return answers(context, model, x, std::ssize(parts.classes),
                   [&](const Backend& backend, const PairSums& sums, double* out) {
                       const DeviceArray<double> slopes(backend, parts.sigmoid_slopes);
                       const DeviceArray<double> offsets(backend, parts.sigmoid_offsets);
                       const DeviceArray<double> workspace(backend, sums.rows * sums.classes * (sums.classes + 1));
                       backend.run(tasks::CoupleClasses{sums, slopes.data(), offsets.data(), workspace.data(), out});
                   });
}

std::vector<double> predict(const Context& context, const SvrModel& model, const Samples& x) {
    return only_decision(context, model, x);
}

std::vector<double> decision_function(const Context& context, const OneClassModel& model, const Samples& x) {
    return only_decision(context, model, x);
}

std::vector<Label> predict(const Context& context, const OneClassModel& model, const Samples& x) {
    std::vector<Label> labels(x.rows());
    std::ranges::transform(only_decision(context, model, x), labels.begin(),
                           [](double value) { return value > 0 ? 1 : -1; });
    return labels;
}

}  // namespace mercer
