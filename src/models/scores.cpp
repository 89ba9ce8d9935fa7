#include "models/scores.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace mercer {
namespace {

double squared_error(std::span<const double> truth, std::span<const double> answers) {
    double sum = 0;
    for (std::size_t row = 0; row < truth.size(); ++row) sum += std::pow(truth[row] - answers[row], 2);
    return sum;
}

double weight_of(std::span<const double> weights, std::size_t row) { return weights.empty() ? 1 : weights[row]; }

double average(std::span<const double> values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// Σ (a - its mean)(b - its mean)
double co_deviation(std::span<const double> a, std::span<const double> b) {
    const double a_mean = average(a);
    const double b_mean = average(b);
    double sum = 0;
    for (std::size_t row = 0; row < a.size(); ++row) sum += (a[row] - a_mean) * (b[row] - b_mean);
    return sum;
}

/// The place of `label` among `classes`, or their number if it is none of them.
std::size_t place_of(std::span<const Label> classes, Label label) {
    const auto found = std::ranges::lower_bound(classes, label);
    return found != classes.end() && *found == label ? found - classes.begin() : classes.size();
}

double share(double part, double whole) { return whole > 0 ? part / whole : std::numeric_limits<double>::quiet_NaN(); }

double mean_of_defined(std::span<const ClassRates> rates, double ClassRates::* rate) {
    double sum = 0;
    double count = 0;
    for (const ClassRates& one : rates) {
        if (std::isnan(one.*rate)) continue;
        sum += one.*rate;
        count += 1;
    }
    return share(sum, count);
}

}  // namespace

double root_mean_squared_error(std::span<const double> truth, std::span<const double> answers) {
    return std::sqrt(squared_error(truth, answers) / static_cast<double>(truth.size()));
}

double accuracy(std::span<const Label> truth, std::span<const Label> answers, std::span<const double> weights) {
    double right = 0;
    double total = 0;
    for (std::size_t row = 0; row < truth.size(); ++row) {
        right += truth[row] == answers[row] ? weight_of(weights, row) : 0;
        total += weight_of(weights, row);
    }
    return share(right, total);
}

double r_squared(std::span<const double> truth, std::span<const double> answers, std::span<const double> weights) {
    // Measured from one of its values, a constant truth is exactly 0.
    const double origin = truth[weights.empty() ? 0 : std::ranges::max_element(weights) - weights.begin()];
    double sum = 0;
    double total = 0;
    for (std::size_t row = 0; row < truth.size(); ++row) {
        sum += weight_of(weights, row) * (truth[row] - origin);
        total += weight_of(weights, row);
    }
    const double mean = share(sum, total);
    double errors = 0;
    double squares = 0;
    for (std::size_t row = 0; row < truth.size(); ++row) {
        errors += weight_of(weights, row) * std::pow(truth[row] - answers[row], 2);
        squares += weight_of(weights, row) * std::pow(truth[row] - origin - mean, 2);
    }
    if (squares == 0) return errors == 0 ? 1 : 0;
    return 1 - errors / squares;
}

double squared_correlation(std::span<const double> truth, std::span<const double> answers) {
    return share(std::pow(co_deviation(truth, answers), 2),
                 co_deviation(truth, truth) * co_deviation(answers, answers));
}

std::vector<ClassRates> class_rates(std::span<const Label> classes, std::span<const Label> truth,
                                    std::span<const Label> answers) {
    std::vector<double> members(classes.size() + 1);
    std::vector<double> found(members.size());
    std::vector<double> mistaken(members.size());
    for (std::size_t row = 0; row < truth.size(); ++row) {
        members[place_of(classes, truth[row])] += 1;
        (truth[row] == answers[row] ? found : mistaken)[place_of(classes, answers[row])] += 1;
    }
    std::vector<ClassRates> rates(classes.size());
    for (std::size_t i = 0; i < rates.size(); ++i) {
        const double others = static_cast<double>(truth.size()) - members[i];
        rates[i] = {share(found[i], members[i]), share(others - mistaken[i], others)};
    }
    return rates;
}

ClassRates mean_of(std::span<const ClassRates> rates) {
    return {mean_of_defined(rates, &ClassRates::sensitivity), mean_of_defined(rates, &ClassRates::specificity)};
}

ClassRates overall_rates(std::span<const ClassRates> rates) {
    return rates.size() == 2 ? rates.back() : mean_of(rates);
}

std::vector<std::vector<Index>> confusion_matrix(std::span<const Label> classes, std::span<const Label> truth,
                                                 std::span<const Label> answers) {
    std::vector counts(classes.size(), std::vector<Index>(classes.size()));
    for (std::size_t row = 0; row < truth.size(); ++row) {
        const std::size_t actual = place_of(classes, truth[row]);
        const std::size_t answered = place_of(classes, answers[row]);
        if (actual < classes.size() && answered < classes.size()) ++counts[actual][answered];
    }
    return counts;
}

}  // namespace mercer
