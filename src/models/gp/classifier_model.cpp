#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/checks.hpp"
#include "core/elements.hpp"
#include "core/host_copy.hpp"
#include "core/retry.hpp"
#include "models/gp/classifier.hpp"
#include "models/gp/laplace.hpp"
#include "models/host_rows.hpp"
#include "models/regression/expansion.hpp"
#include "models/results.hpp"

namespace mercer {
namespace {

using Parts = GaussianProcessClassifierParts;
using Model = GaussianProcessClassifierModel;

Matrix rows_of(const Matrix& points, std::span<const Index> rows) {
    if (std::ssize(rows) == points.rows()) return points;
    Matrix taken(points.dtype(), std::ssize(rows), points.cols());
    copy_on_host(points, rows, taken.mutable_view(), 1);
    return taken;
}

/// The regression that has the same posterior: its noise is W⁻¹, and its targets are f + W⁻¹ a.
GaussianProcessModel equivalent_regression(const Parts& parts, const LatentProcess& process, BinaryProblem problem) {
    const std::vector<Index> rows = problem.rows(parts.class_indices);
    const Index n = std::ssize(rows);
    require(n > 0 && std::ssize(process.mode) == n && std::ssize(process.weights) == n,
            "a process on {} rows needs as many latent values and weights", n);
    GaussianProcessParts regression;
    regression.expansion = {process.kernel, rows_of(parts.points, rows),
                            Matrix::copy_of({process.weights.data(), n, 1})};
    regression.alpha = equivalent_noise(process.mode);
    regression.targets = Matrix(DType::float64, n, 1);
    for (Index i = 0; i < n; ++i)
        regression.targets.mutable_view().at<double>(i, 0) = process.mode[i] + regression.alpha[i] * process.weights[i];
    regression.offsets = {0};
    regression.scales = {1};
    regression.noise = process.noise;
    regression.solver = parts.solver;
    regression.tol = parts.tol;
    return GaussianProcessModel(std::move(regression));
}

/// The device that holds `x`, for copies from and to it.
std::shared_ptr<const Backend> backend_beside(const Context& context, MatrixView x) {
    return context.impl().backend_for({0, x.space()});
}

}  // namespace

class GaussianProcessClassifierModel::Impl {
public:
    explicit Impl(Parts given) : parts(std::move(given)) {
        const Index classes = std::ssize(parts.classes);
        require(classes >= 2 && std::ranges::adjacent_find(parts.classes, std::greater_equal()) == parts.classes.end(),
                "a classifier needs two or more classes, in ascending order");
        require(parts.points.space().is_host() && std::ssize(parts.class_indices) == parts.points.rows() &&
                    std::ranges::all_of(parts.class_indices, [&](Index k) { return k >= 0 && k < classes; }),
                "a classifier needs its points on the host, and the index of a class for each");
        const Index count = BinaryProblem::count(classes, parts.multi_class);
        require(std::ssize(parts.processes) == count, "these {} classes need {} processes", classes, count);
        problems = BinaryProblem::all(classes, parts.multi_class);
        double factor_bytes = 0;
        for (Index p = 0; p < count; ++p) {
            regressions.push_back(equivalent_regression(parts, parts.processes[p], problems[p]));
            factor_bytes += sizeof(double) * std::pow(parts.processes[p].mode.size(), 2);
        }
        constexpr double most_kept_bytes = 256e6;
        keeps_factors_ = count == 1 || factor_bytes <= most_kept_bytes;
    }

    // These three have a column for each process, and are float64 on the host.

    Matrix means(const Context& context, MatrixView x) const {
        return for_each_process(context, x, [&](const auto& regression) { return predict(context, regression, x); });
    }

    Matrix deviations(const Context& context, MatrixView x) const {
        return for_each_process(context, x, [&](const auto& regression) {
            return predict_deviation(context, keeps_factors_ ? regression : GaussianProcessModel(regression.parts()),
                                     x);
        });
    }

    /// Of each process's positive class.
    Matrix probabilities(const Context& context, MatrixView x) const {
        Matrix values = means(context, x);
        const Matrix spread = deviations(context, x);
        for (Index i = 0; i < values.rows(); ++i) {
            for (Index p = 0; p < values.cols(); ++p)
                values.mutable_view().at<double>(i, p) = mean_probability(values(i, p), spread(i, p) * spread(i, p));
            context.impl().poll();
        }
        return values;
    }

    Matrix as_answer(const Context& context, MatrixView x, MatrixView values) const {
        return as_result(*backend_beside(context, x), values, common_dtype(x.dtype(), parts.points.dtype()), x.space());
    }

    Parts parts;
    std::vector<BinaryProblem> problems;
    std::vector<GaussianProcessModel> regressions;

private:
    template <class Column>
    Matrix for_each_process(const Context& context, MatrixView x, const Column& column_of) const {
        const auto backend = backend_beside(context, x);
        Matrix all(DType::float64, x.rows(), std::ssize(regressions));
        for (Index p = 0; p < all.cols(); ++p) {
            const Matrix column = as_result(*backend, column_of(regressions[p]), DType::float64, {});
            copy_on_host(column, {}, all.mutable_view().col_range(p, 1), 1);
        }
        return all;
    }

    /// Many large factors are made one at a time, and again at each call.
    bool keeps_factors_ = true;
};

Model::GaussianProcessClassifierModel(Parts parts) : impl_(std::make_shared<const Impl>(std::move(parts))) {}

const Parts& Model::parts() const { return impl_->parts; }

namespace {

/// A process votes by the sign of its mean, which is that of its probability less a half.
std::vector<double> votes_at(const Model& model, const Matrix& means, Index row) {
    std::vector<double> votes(model.parts().classes.size());
    for (Index p = 0; const BinaryProblem& problem : model.impl().problems) {
        if (means(row, p++) > 0) {
            ++votes[problem.positive];
        } else if (problem.negative) {
            ++votes[*problem.negative];
        }
    }
    return votes;
}

/// Among the classes with the most votes, that with the largest sum of probabilities. As in scikit-learn, a pair's
/// probability counts for its second class and against its first.
Index break_tie(const Model& model, std::span<const double> votes, const Matrix& probabilities, Index row) {
    std::vector<std::pair<double, double>> scores;
    for (const double count : votes) scores.emplace_back(count, 0);
    for (Index p = 0; const BinaryProblem& problem : model.impl().problems) {
        scores[problem.positive].second += probabilities(row, p);
        if (problem.negative) scores[*problem.negative].second -= probabilities(row, p);
        ++p;
    }
    return std::ranges::max_element(scores) - scores.begin();
}

}  // namespace

// Only rows whose votes are tied need the variances, which cost far more than the means.
std::vector<Label> predict(const Context& context, const Model& model, MatrixView x) {
    return with_retries(context, [&](const Context& attempt) {
        const std::vector<Label>& classes = model.parts().classes;
        const Matrix means = model.impl().means(attempt, x);
        std::vector<Label> labels(x.rows());
        std::vector<Index> tied;
        for (Index i = 0; i < x.rows(); ++i) {
            const std::vector<double> votes = votes_at(model, means, i);
            const auto winner = std::ranges::max_element(votes);
            labels[i] = classes[winner - votes.begin()];
            if (std::ranges::count(votes, *winner) > 1) tied.push_back(i);
        }
        if (tied.empty()) return labels;

        const auto backend = backend_beside(attempt, x);
        Matrix rows = new_result(*backend, x.dtype(), std::ssize(tied), x.cols(), x.space());
        backend->gather(x, tied, rows.mutable_view());
        backend->finish();
        const Matrix probabilities = model.impl().probabilities(attempt, rows);
        for (Index t = 0; t < std::ssize(tied); ++t)
            labels[tied[t]] = classes[break_tie(model, votes_at(model, means, tied[t]), probabilities, t)];
        return labels;
    });
}

bool gives_probabilities(const Parts& parts) {
    return parts.classes.size() == 2 || parts.multi_class == MultiClass::one_vs_rest;
}

Matrix predict_proba(const Context& context, const Model& model, MatrixView x) {
    if (!gives_probabilities(model.parts()))
        throw ParameterError("`multi_class=one_vs_one` gives no probabilities: use `multi_class=one_vs_rest`");
    return with_retries(context, [&](const Context& attempt) {
        const Matrix positive = model.impl().probabilities(attempt, x);
        Matrix all(DType::float64, x.rows(), std::ssize(model.parts().classes));
        for (Index i = 0; i < x.rows(); ++i) {
            const std::span row(&all.mutable_view().at<double>(i, 0), all.cols());
            if (positive.cols() == 1) {
                row[0] = 1 - positive(i, 0);
                row[1] = positive(i, 0);
                continue;
            }
            for (Index k = 0; k < all.cols(); ++k)
                row[k] = std::max(positive(i, k), std::numeric_limits<double>::min());
            const double total = std::accumulate(row.begin(), row.end(), 0.0);
            for (double& probability : row) probability /= total;
        }
        return model.impl().as_answer(attempt, x, all);
    });
}

Matrix latent_mean(const Context& context, const Model& model, MatrixView x) {
    return with_retries(context, [&](const Context& attempt) {
        return model.impl().as_answer(attempt, x, model.impl().means(attempt, x));
    });
}

Matrix latent_variance(const Context& context, const Model& model, MatrixView x) {
    return with_retries(context, [&](const Context& attempt) {
        Matrix values = model.impl().deviations(attempt, x);
        for (double& value : std::span(elements<double>(values.mutable_view()), values.rows() * values.cols()))
            value *= value;
        return model.impl().as_answer(attempt, x, values);
    });
}

std::string prediction_device(const Context& context, const Model& model, MatrixView x) {
    return prediction_device(context, model.impl().regressions.front().parts().expansion, x);
}

}  // namespace mercer
