#include "mercer/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>

#include "core/checks.hpp"
#include "core/numeric.hpp"

namespace mercer {
namespace {

double weight_of(Weights weights, std::size_t row) { return weights.empty() ? 1 : weights[row]; }

double fraction(double part, double whole) {
    return whole > 0 ? part / whole : std::numeric_limits<double>::quiet_NaN();
}

void require_same_rows(std::size_t truth, std::size_t answers, Weights weights = {}) {
    require(truth == answers && (weights.empty() || weights.size() == truth),
            "a score needs one answer and at most one weight for each of {} rows, not {} and {}", truth, answers,
            weights.size());
}

/// The weighted mean of term(row).
template <class Term>
double mean_over(std::size_t rows, Weights weights, const Term& term) {
    double sum = 0;
    double total = 0;
    for (std::size_t row = 0; row < rows; ++row) {
        sum += weight_of(weights, row) * term(row);
        total += weight_of(weights, row);
    }
    return fraction(sum, total);
}

double mean_squared_error(std::span<const double> truth, std::span<const double> answers, Weights weights) {
    require_same_rows(truth.size(), answers.size(), weights);
    return mean_over(truth.size(), weights, [&](std::size_t row) { return std::pow(truth[row] - answers[row], 2); });
}

double covariance(std::span<const double> a, std::span<const double> b, Weights weights = {}) {
    if (a.empty()) return fraction(0, 0);
    // Measured from one of its values, a constant list is exactly 0.
    const std::size_t origin = weights.empty() ? 0 : std::ranges::max_element(weights) - weights.begin();
    const double a_mean = mean_over(a.size(), weights, [&](std::size_t row) { return a[row] - a[origin]; });
    const double b_mean = mean_over(a.size(), weights, [&](std::size_t row) { return b[row] - b[origin]; });
    return mean_over(a.size(), weights,
                     [&](std::size_t row) { return (a[row] - a[origin] - a_mean) * (b[row] - b[origin] - b_mean); });
}

/// The place of `label` among `classes`, or their number if it is none of them.
std::size_t place_of(std::span<const Label> classes, Label label) {
    const auto found = std::ranges::lower_bound(classes, label);
    return found != classes.end() && *found == label ? found - classes.begin() : classes.size();
}

}  // namespace

double accuracy(std::span<const Label> truth, std::span<const Label> answers, Weights weights) {
    require_same_rows(truth.size(), answers.size(), weights);
    return mean_over(truth.size(), weights, [&](std::size_t row) { return truth[row] == answers[row] ? 1 : 0; });
}

std::vector<ClassScores> class_scores(std::span<const Label> classes, std::span<const Label> truth,
                                      std::span<const Label> answers, Weights weights) {
    require_same_rows(truth.size(), answers.size(), weights);
    std::vector<double> members(classes.size() + 1);
    std::vector<double> found(members.size());
    std::vector<double> mistaken(members.size());
    for (std::size_t row = 0; row < truth.size(); ++row) {
        members[place_of(classes, truth[row])] += weight_of(weights, row);
        (truth[row] == answers[row] ? found : mistaken)[place_of(classes, answers[row])] += weight_of(weights, row);
    }
    const double total = std::accumulate(members.begin(), members.end(), 0.0);
    std::vector<ClassScores> scores(classes.size());
    for (std::size_t i = 0; i < scores.size(); ++i) {
        const double others = total - members[i];
        scores[i] = {fraction(found[i], members[i]), fraction(others - mistaken[i], others),
                     fraction(2 * found[i], members[i] + found[i] + mistaken[i])};
    }
    return scores;
}

double balanced_accuracy(std::span<const Label> truth, std::span<const Label> answers, Weights weights) {
    const std::set<Label> present(truth.begin(), truth.end());
    std::vector<ClassScores> scores =
        class_scores(std::vector(present.begin(), present.end()), truth, answers, weights);
    std::erase_if(scores, [](const ClassScores& of_class) { return std::isnan(of_class.sensitivity); });
    return mean_over(scores.size(), {}, [&](std::size_t i) { return scores[i].sensitivity; });
}

double roc_auc(std::span<const Label> truth, Label positive, std::span<const double> scores, Weights weights) {
    require_same_rows(truth.size(), scores.size(), weights);
    require(std::ranges::none_of(scores, [](double score) { return std::isnan(score); }), "scores contains NaN");
    std::vector<std::size_t> order(scores.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t row) { return scores[row]; });
    double positives = 0;
    double negatives = 0;
    double area = 0;
    for (auto row = order.begin(); row != order.end();) {
        double tied_positives = 0;
        double tied_negatives = 0;
        for (const double level = scores[*row]; row != order.end() && scores[*row] == level; ++row)
            (truth[*row] == positive ? tied_positives : tied_negatives) += weight_of(weights, *row);
        area += tied_positives * (negatives + tied_negatives / 2);
        positives += tied_positives;
        negatives += tied_negatives;
    }
    return fraction(area, positives * negatives);
}

double log_loss(std::span<const Label> classes, std::span<const Label> truth, MatrixView probabilities,
                Weights weights) {
    require_same_rows(truth.size(), probabilities.rows(), weights);
    require(probabilities.space().is_host() && probabilities.cols() == std::ssize(classes),
            "the probabilities must be on the host, with a column for each of {} classes", classes.size());
    const double least = epsilon_of(probabilities.dtype());
    return mean_over(truth.size(), weights, [&](std::size_t row) {
        const auto place = static_cast<Index>(place_of(classes, truth[row]));
        const double probability = place < probabilities.cols() ? probabilities(static_cast<Index>(row), place) : 0;
        return -std::log(std::clamp(probability, least, 1 - least));
    });
}

std::vector<std::vector<Index>> confusion_matrix(std::span<const Label> classes, std::span<const Label> truth,
                                                 std::span<const Label> answers) {
    require_same_rows(truth.size(), answers.size());
    std::vector counts(classes.size(), std::vector<Index>(classes.size()));
    for (std::size_t row = 0; row < truth.size(); ++row) {
        const std::size_t actual = place_of(classes, truth[row]);
        const std::size_t answered = place_of(classes, answers[row]);
        if (actual < classes.size() && answered < classes.size()) ++counts[actual][answered];
    }
    return counts;
}

double mean_absolute_error(std::span<const double> truth, std::span<const double> answers, Weights weights) {
    require_same_rows(truth.size(), answers.size(), weights);
    return mean_over(truth.size(), weights, [&](std::size_t row) { return std::abs(truth[row] - answers[row]); });
}

double root_mean_squared_error(std::span<const double> truth, std::span<const double> answers, Weights weights) {
    return std::sqrt(mean_squared_error(truth, answers, weights));
}

double r_squared(std::span<const double> truth, std::span<const double> answers, Weights weights) {
    const double error = mean_squared_error(truth, answers, weights);
    const double variance = covariance(truth, truth, weights);
    if (variance == 0) return error == 0 ? 1 : 0;
    return 1 - error / variance;
}

double squared_correlation(std::span<const double> truth, std::span<const double> answers) {
    require_same_rows(truth.size(), answers.size());
    return fraction(std::pow(covariance(truth, answers), 2), covariance(truth, truth) * covariance(answers, answers));
}

std::map<Label, double> balanced_weights(std::span<const Label> labels) {
    std::map<Label, double> weights;
    for (const Label label : labels) weights[label] += 1;
    for (auto& [label, weight] : weights)
        weight = static_cast<double>(labels.size()) / (static_cast<double>(weights.size()) * weight);
    return weights;
}

}  // namespace mercer
