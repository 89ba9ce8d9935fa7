#include "libsvm/messages.hpp"

#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <numeric>

#include "mercer/metrics.hpp"

namespace mercer::cli {
namespace {

/// The coefficients of one decision function.
struct Tally {
    Index support_vectors = 0;
    Index bounded = 0;
    double sum = 0;

    void add(MatrixView coefficients, double bound) {
        for (Index i = 0; i < coefficients.cols(); ++i) {
            const double size = std::abs(coefficients(0, i));
            support_vectors += size > 0 ? 1 : 0;
            bounded += size > 0 && size >= bound * (1 - 1e-12) ? 1 : 0;
            sum += size;
        }
    }
};

std::string function_log(const FitSummary& summary, Index function, const std::string& found, double intercept,
                         const Tally& tally) {
    return fmt::format("optimization finished, #iter = {}\n{}obj = {:f}, rho = {:f}\nnSV = {}, nBSV = {}\n",
                       summary.iterations[function], found, summary.objectives[function], 0 - intercept,
                       tally.support_vectors, tally.bounded);
}

std::string nu_line(const Tally& tally, double C, Index rows) {
    return fmt::format("nu = {:f}\n", tally.sum / (C * static_cast<double>(rows)));
}

std::string classifier_log(const SvcParts& parts, const io::LibsvmClasses& classes, const io::LibsvmOptions& options) {
    std::vector<Index> starts(parts.classes.size());
    std::exclusive_scan(parts.support_counts.begin(), parts.support_counts.end(), starts.begin(), Index{0});
    std::string log;
    Index pair = 0;
    for (Index a = 0; a < std::ssize(starts); ++a) {
        for (Index b = a + 1; b < std::ssize(starts); ++b, ++pair) {
            const auto bound = [&](Index side) {
                return parts.from_nu ? parts.summary.equivalents[pair]
                                     : options.C * options.weight_of(classes.labels[side]);
            };
            Tally tally;
            for (const auto& [side, row] : {std::pair{a, b - 1}, std::pair{b, a}}) {
                const MatrixView weights = parts.coefficients.view().row_range(row, 1);
                tally.add(weights.col_range(starts[side], parts.support_counts[side]), bound(side));
            }
            std::string found;
            if (parts.from_nu) {
                found = fmt::format("C = {:f}\n", bound(a));
            } else if (bound(a) == bound(b)) {
                found = nu_line(tally, bound(a), classes.sizes[a] + classes.sizes[b]);
            }
            log += function_log(parts.summary, pair, found, parts.intercepts[pair], tally);
        }
    }
    return log + fmt::format("Total nSV = {}\n", parts.support.count());
}

Tally tally_of(std::span<const double> coefficients, double bound) {
    Tally tally;
    tally.add(MatrixView(coefficients.data(), 1, std::ssize(coefficients)), bound);
    return tally;
}

Index count_right(std::span<const double> truth, std::span<const double> answers) {
    return std::inner_product(truth.begin(), truth.end(), answers.begin(), Index{0}, std::plus(), std::equal_to());
}

double percent_right(std::span<const double> truth, std::span<const double> answers) {
    return 100.0 * static_cast<double>(count_right(truth, answers)) / static_cast<double>(truth.size());
}

std::string regression_scores(std::span<const double> truth, std::span<const double> answers, std::string_view prefix,
                              std::string_view suffix) {
    return fmt::format("{0}Mean squared error = {2:g}{1}\n{0}Squared correlation coefficient = {3:g}{1}\n", prefix,
                       suffix, std::pow(root_mean_squared_error(truth, answers), 2),
                       squared_correlation(truth, answers));
}

}  // namespace

std::string training_log(const io::LibsvmModel& model, const io::LibsvmRows& rows, const io::LibsvmOptions& options) {
    if (const auto* svc = std::get_if<SvcModel>(&model.model)) {
        return classifier_log(svc->parts(), io::libsvm_classes(rows), options);
    }
    if (const auto* svr = std::get_if<SvrModel>(&model.model)) {
        const SvrParts& parts = svr->parts();
        const Tally tally = tally_of(parts.coefficients, options.C);
        const std::string found = parts.from_nu ? fmt::format("epsilon = {:f}\n", parts.summary.equivalents.front())
                                                : nu_line(tally, options.C, rows.count());
        return (parts.laplace_scale ? laplace_message(*parts.laplace_scale, " ") : "") +
               function_log(parts.summary, 0, found, parts.intercept, tally);
    }
    if (const auto* one_class = std::get_if<OneClassModel>(&model.model)) {
        const OneClassParts& parts = one_class->parts();
        return function_log(parts.summary, 0, "", parts.intercept, tally_of(parts.coefficients, 1));
    }
    return "Total nSV = 0\n";
}

std::string laplace_message(double scale, std::string_view gap) {
    return fmt::format(
        "Prob. model for test data: target value = predicted value + z,\n"
        "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={}{:g}\n",
        gap, scale);
}

std::string validation_scores(io::LibsvmType type, std::span<const double> truth, std::span<const double> answers) {
    if (is_regressor(type)) return regression_scores(truth, answers, "Cross Validation ", "");
    return fmt::format("Cross Validation Accuracy = {:g}%\n", percent_right(truth, answers));
}

std::string prediction_scores(io::LibsvmType type, std::span<const double> truth, std::span<const double> answers) {
    if (is_regressor(type)) return regression_scores(truth, answers, "", " (regression)");
    return fmt::format("Accuracy = {:g}% ({}/{}) (classification)\n", percent_right(truth, answers),
                       count_right(truth, answers), truth.size());
}

}  // namespace mercer::cli
