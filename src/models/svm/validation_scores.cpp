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
        const std::vector<Value> expected = at_test_rows(fold, truth);
        std::vector<Value> answers(expected.size());
        for (Index point = 0; point < std::ssize(scores); ++point) {
            for (Index i = 0; i < std::ssize(answers); ++i) answers[i] = decode(validation.answers(point, first + i));
            scores[point].push_back(score(expected, answers));
        }
        first += std::ssize(answers);
    }
    return scores;
}

std::vector<double> means_of(const std::vector<std::vector<double>>& scores) {
    std::vector<double> means(scores.size());
    std::ranges::transform(scores, means.begin(), [](const std::vector<double>& own) {
        return std::accumulate(own.begin(), own.end(), 0.0) / static_cast<double>(own.size());
    });
    return means;
}

/// Turns a classifier's stored answer into its label.
struct Classes {
    explicit Classes(std::span<const Label> all) : labels(all.begin(), all.end()) {
        std::ranges::sort(labels);
        labels.erase(std::ranges::unique(labels).begin(), labels.end());
    }
    Label operator()(double place) const { return labels[static_cast<Index>(place)]; }

    std::vector<Label> labels;
};

}  // namespace

bool answers_one_class(const Validation& validation, Index point) {
    const std::span answers(&validation.answers.view().at<double>(point, 0), validation.answers.cols());
    return answers.size() > 1 && std::ranges::count(answers, answers.front()) == std::ssize(answers);
}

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

std::vector<double> mean_accuracy(const Validation& validation, std::span<const Label> labels,
                                  std::span<const Fold> folds) {
    const auto score = [](std::span<const Label> truth, std::span<const Label> answers) {
        return accuracy(truth, answers);
    };
    return means_of(score_folds(validation, labels, folds, Classes(labels), score));
}

std::vector<double> mean_r_squared(const Validation& validation, std::span<const double> targets,
                                   std::span<const Fold> folds) {
    const auto score = [](std::span<const double> truth, std::span<const double> answers) {
        return r_squared(truth, answers);
    };
    return means_of(score_folds(validation, targets, folds, std::identity(), score));
}

std::vector<double> mean_rmse(const Validation& validation, std::span<const double> targets,
                              std::span<const Fold> folds) {
    return means_of(score_folds(validation, targets, folds, std::identity(), root_mean_squared_error));
}

std::vector<ClassRates> mean_rates(const Validation& validation, std::span<const Label> labels,
                                   std::span<const Fold> folds) {
    const Classes classes(labels);
    const auto score = [&](std::span<const Label> truth, std::span<const Label> answers) {
        return overall_rates(class_rates(classes.labels, truth, answers));
    };
    std::vector<ClassRates> means;
    for (const auto& rates : score_folds(validation, labels, folds, classes, score)) means.push_back(mean_of(rates));
    return means;
}

}  // namespace mercer
