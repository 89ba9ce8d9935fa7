#include "models/svm/validation_scores.hpp"

#include <algorithm>
#include <numeric>

namespace mercer {
namespace {

/// For each point, `score(truth, answers)` of each fold. `decode` turns a stored answer into a `Value`.
template <class Value, class Decode, class Score>
auto score_folds(const Validation& validation, std::span<const Value> truth, std::span<const Fold> folds,
                 const Decode& decode, const Score& score) {
    std::vector<std::vector<decltype(score(truth, truth))>> scores(validation.answers.rows());
    Index first = 0;
    for (const Fold& fold : folds) {
        std::vector<Value> expected(fold.test_rows.size());
        std::ranges::transform(fold.test_rows, expected.begin(), [&](Index row) { return truth[row]; });
        std::vector<Value> answers(expected.size());
        for (Index point = 0; point < std::ssize(scores); ++point) {
            for (Index i = 0; i < std::ssize(answers); ++i) answers[i] = decode(validation.answers(point, first + i));
            scores[point].push_back(score(expected, answers));
        }
        first += std::ssize(answers);
    }
    return scores;
}

}  // namespace

std::vector<double> default_gammas(const Context& context, const Samples& x) {
    const double gamma = scale_gamma(context, x);
    return {gamma / 16, gamma / 4, gamma, 4 * gamma, 16 * gamma};
}

std::vector<double> mean_scores(const Validation& validation) {
    const Matrix& scores = validation.scores;
    std::vector<double> means(scores.rows());
    for (Index point = 0; point < scores.rows(); ++point) {
        for (Index fold = 0; fold < scores.cols(); ++fold) means[point] += scores(point, fold);
        means[point] /= static_cast<double>(scores.cols());
    }
    return means;
}

std::vector<double> mean_rmse(const Validation& validation, std::span<const double> targets,
                              std::span<const Fold> folds) {
    std::vector<double> means;
    for (const auto& errors : score_folds(validation, targets, folds, std::identity(), root_mean_squared_error)) {
        means.push_back(std::accumulate(errors.begin(), errors.end(), 0.0) / static_cast<double>(errors.size()));
    }
    return means;
}

std::vector<ClassRates> mean_rates(const Validation& validation, std::span<const Label> labels,
                                   std::span<const Fold> folds) {
    std::vector<Label> classes(labels.begin(), labels.end());
    std::ranges::sort(classes);
    classes.erase(std::ranges::unique(classes).begin(), classes.end());
    const auto decode = [&](double place) { return classes[static_cast<Index>(place)]; };
    const auto score = [&](std::span<const Label> truth, std::span<const Label> answers) {
        return overall_rates(class_rates(classes, truth, answers));
    };
    std::vector<ClassRates> means;
    for (const auto& rates : score_folds(validation, labels, folds, decode, score)) means.push_back(mean_of(rates));
    return means;
}

}  // namespace mercer
