#include "models/svm/collapse.hpp"

#include <algorithm>
#include <vector>

#include "core/context_impl.hpp"
#include "core/host_copy.hpp"
#include "core/sparse.hpp"
#include "kernels/kernel_impl.hpp"

namespace mercer {
namespace {

constexpr Index most_samples = 256;

bool has_weight(std::span<const double> sample_weight, Index row) {
    return sample_weight.empty() || sample_weight[row] > 0;
}

/// What `answer` gives for an even sample of the support vectors. Nothing if they are not on the host, or memory is
/// short: a diagnosis must not cost a finished fit.
template <class Answer>
auto sample_answers(const Support& support, const Samples& x, Index count, const Answer& answer)
    -> decltype(answer(x)) {
    std::vector<Index> places(std::min(count, support.count()));
    if (places.empty()) return {};
    for (Index i = 0; i < std::ssize(places); ++i) places[i] = i * support.count() / std::ssize(places);
    try {
        if (const auto* sparse = std::get_if<SparseMatrix>(&support.vectors)) {
            return answer(gather_rows(sparse->view(), places, sparse->dtype()));
        }
        if (support.kernel) return answer(rows_at(std::get<Matrix>(support.vectors), places));
        if (!x.values().space().is_host()) return {};
        for (Index& place : places) place = support.rows[place];
        return answer(Precomputed{rows_at(x.values(), places)});
    } catch (const OutOfMemory&) {
        return {};
    }
}

/// Whether nearly every row is a support vector, and most of them see only themselves.
Collapse check_kernel_width(const Context& context, const Support& support, const Samples& x,
                            std::span<const double> sample_weight) {
    const Index rows = context.impl().communicator->total(x.rows() - std::ranges::count(sample_weight, 0.0));
    if (!support.kernel || !support.kernel->impl().falls_from_one() || 10 * support.count() < 9 * rows)
        return Collapse::none;
    double diagonal = 0;  // k(x, x)
    for (const KernelTerm& term : support.kernel->impl().terms) diagonal += term.factor;
    const OneClassModel density({.support = support, .coefficients = std::vector(support.count(), 1 / diagonal)});
    const std::vector<double> sums = sample_answers(
        support, x, most_samples, [&](const Samples& some) { return decision_function(context, density, some); });
    const Index isolated = std::ranges::count_if(sums, [](double sum) { return sum < 1 + 1e-3; });
    return 4 * isolated > 3 * std::ssize(sums) ? Collapse::narrow_kernel : Collapse::none;
}

double range_of(std::span<const double> values) {
    if (values.empty()) return 0;
    const auto [low, high] = std::ranges::minmax(values);
    return high - low;
}

}  // namespace

Collapse find_collapse(const Context& context, const SvcModel& model, const Samples& x, std::span<const Label> labels,
                       std::span<const double> sample_weight, bool margin_may_vanish) {
    const SvcParts& parts = model.parts();
    // Given a margin, a row that is no support vector is classified correctly. Good fits have such rows in two classes.
    std::vector<double> others(parts.classes.size());
    for (Index row = 0; row < std::ssize(labels); ++row) {
        if (!has_weight(sample_weight, row)) continue;
        ++others[std::ranges::lower_bound(parts.classes, labels[row]) - parts.classes.begin()];
    }
    context.impl().communicator->sum(others);
    std::ranges::transform(others, parts.support_counts, others.begin(), std::minus());
    if (!margin_may_vanish && std::ranges::count_if(others, [](double count) { return count > 0; }) > 1)
        return Collapse::none;

    constexpr Index most_decisions = 1 << 22;
    const Index count = std::clamp<Index>(most_decisions / std::ssize(parts.intercepts), 8, most_samples);
    const std::vector<Label> answers =
        sample_answers(parts.support, x, count, [&](const Samples& rows) { return predict(context, model, rows); });
    if (answers.size() > 1 && std::ranges::count(answers, answers.front()) == std::ssize(answers)) {
        return Collapse::constant;
    }
    return check_kernel_width(context, parts.support, x, sample_weight);
}

Collapse find_collapse(const Context& context, const SvrModel& model, const Samples& x, std::span<const double> targets,
                       std::span<const double> sample_weight) {
    const Support& support = model.parts().support;
    std::vector<double> weighed;
    for (Index row = 0; row < std::ssize(targets); ++row) {
        if (has_weight(sample_weight, row)) weighed.push_back(targets[row]);
    }
    weighed = context.impl().communicator->gather(weighed);
    if (range_of(weighed) == 0) return Collapse::none;
    if (support.count() == 0) return Collapse::constant;

    // The middle half of the targets, as a model is right to ignore a few wild ones.
    const auto lower = weighed.begin() + std::ssize(weighed) / 4;
    const auto upper = weighed.end() - 1 - std::ssize(weighed) / 4;
    std::ranges::nth_element(weighed, lower);
    std::nth_element(lower + 1, upper, weighed.end());
    const std::vector<double> answers =
        sample_answers(support, x, most_samples, [&](const Samples& rows) { return predict(context, model, rows); });
    if (answers.size() > 1 && range_of(answers) < 0.02 * (*upper - *lower)) return Collapse::constant;
    return check_kernel_width(context, support, x, sample_weight);
}

Collapse find_collapse(const Context& context, const OneClassModel& model, const Samples& x,
                       std::span<const double> sample_weight) {
    return check_kernel_width(context, model.parts().support, x, sample_weight);
}

}  // namespace mercer
