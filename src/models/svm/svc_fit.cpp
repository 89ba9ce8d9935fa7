// C-SVC as an adapter onto the dual solver. For the pair of classes (a, b), with y = +1 on a and -1 on b,
// the linear term is y and the bounds are y C times the row's weight.

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

#include "core/checks.hpp"
#include "core/host_memory.hpp"
#include "mercer/svm.hpp"
#include "models/svm/class_index.hpp"
#include "models/svm/training_points.hpp"

namespace mercer {
namespace {

class ClassPairs final : public DualProblems {
public:
    /// `costs` holds C times the weight of each row, in class order.
    ClassPairs(const ClassIndex& index, std::span<const double> costs)
        : index_(index), costs_(costs), coefficients_(DType::float64, index.count() - 1, std::ssize(costs_)) {
        for (int a = 0; a < index.count(); ++a) {
            for (int b = a + 1; b < index.count(); ++b) pairs_.push_back({a, b});
        }
        parts_.intercepts.resize(pairs_.size());
        parts_.objectives.resize(pairs_.size());
        parts_.iterations.resize(pairs_.size());
    }

    Index count() const override { return std::ssize(pairs_); }
    std::array<int, 2> segments(Index problem) const override { return pairs_[problem]; }

    void describe(Index problem, const DualTerms& terms) const override {
        std::size_t variable = 0;
        for (int side = 0; side < 2; ++side) {
            const Range rows = index_.segments[pairs_[problem][side]];
            const double y = side == 0 ? 1 : -1;
            for (Index row = rows.first; row < rows.end(); ++row, ++variable) {
                terms.bounds[variable] = y * costs_[row];
                terms.linear[variable] = y;
            }
        }
    }

    void accept(Index problem, const DualSolution& solution) override {
        const auto [a, b] = pairs_[problem];
        const Range first = index_.segments[a];
        const MutableMatrixView table = coefficients_.mutable_view();
        std::ranges::copy(solution.coefficients.first(first.count), &table.at<double>(b - 1, first.first));
        std::ranges::copy(solution.coefficients.subspan(first.count), &table.at<double>(a, index_.segments[b].first));
        parts_.intercepts[problem] = solution.intercept;
        parts_.objectives[problem] = solution.objective;
        parts_.iterations[problem] = solution.steps;
        const auto beta = solution.coefficients;
        const double norm = std::sqrt(std::transform_reduce(beta.begin(), beta.end(), beta.begin(), 0.0));
        const std::scoped_lock lock(mutex_);
        largest_norm_ = std::max(largest_norm_, norm);
        parts_.violation = std::max(parts_.violation, solution.violation);
    }

    /// ‖β‖ of the pair in which it is largest.
    double largest_norm() const { return largest_norm_; }

    /// The solutions, cut down to the rows that have a coefficient in some pair.
    SvcParts take_parts() {
        const MatrixView table = coefficients_;
        std::vector<char> supports(table.cols());
        for (Index other = 0; other < table.rows(); ++other) {
            for (Index row = 0; row < table.cols(); ++row) {
                if (table.at<double>(other, row) != 0) supports[row] = 1;
            }
        }
        std::vector<Index> kept;
        for (const Range rows : index_.segments) {
            const Index before = std::ssize(kept);
            for (Index row = rows.first; row < rows.end(); ++row) {
                if (supports[row] != 0) kept.push_back(row);
            }
            parts_.support_counts.push_back(std::ssize(kept) - before);
        }
        for (const Index row : kept) parts_.support_rows.push_back(index_.rows[row]);

        parts_.coefficients = Matrix(DType::float64, table.rows(), std::ssize(kept));
        const MutableMatrixView coefficients = parts_.coefficients.mutable_view();
        for (Index other = 0; other < table.rows(); ++other) {
            for (Index i = 0; i < std::ssize(kept); ++i) {
                coefficients.at<double>(other, i) = table.at<double>(other, kept[i]);
            }
        }
        parts_.classes = index_.classes;
        return std::move(parts_);
    }

private:
    const ClassIndex& index_;
    std::span<const double> costs_;
    std::vector<std::array<int, 2>> pairs_;
    Matrix coefficients_;  ///< LIBSVM's layout, with a column for every row.
    SvcParts parts_;
    double largest_norm_ = 0;
    std::mutex mutex_;
};

std::vector<double> row_costs(const ClassIndex& index, const SvcOptions& options,
                              std::span<const double> sample_weight) {
    for (const auto& [label, weight] : options.class_weight) {
        require(weight >= 0 && std::isfinite(weight), "the weight of class {} must be finite and not negative, not {}",
                label, weight);
    }
    std::vector<double> costs(index.rows.size());
    int weighted_classes = 0;
    for (int c = 0; c < index.count(); ++c) {
        const auto found = options.class_weight.find(index.classes[c]);
        const double class_cost = options.C * (found == options.class_weight.end() ? 1 : found->second);
        bool weighted = false;
        for (Index i = index.segments[c].first; i < index.segments[c].end(); ++i) {
            const double weight = sample_weight.empty() ? 1 : sample_weight[index.rows[i]];
            require(weight >= 0 && std::isfinite(weight),
                    "sample_weight must be finite and not negative, but is {} at index {}", weight, index.rows[i]);
            costs[i] = weight > 0 && class_cost > 0 ? class_cost * weight : 0;
            weighted = weighted || costs[i] > 0;
        }
        weighted_classes += weighted ? 1 : 0;
    }
    require(weighted_classes > 0, "every weight is zero; at least two classes need a row with a positive weight");
    require(weighted_classes > 1, "only one class has a row with a positive weight; at least two need one");
    return costs;
}

/// The pairs' results are quadratic in the classes, and live on the host whatever the device.
void require_room_for_pairs(Index classes, Index rows) {
    constexpr double bytes_per_pair = 48;
    const auto k = static_cast<double>(classes);
    const double bytes = bytes_per_pair * k * k / 2 + 2 * sizeof(double) * k * static_cast<double>(rows);
    if (bytes > static_cast<double>(total_host_memory()) / 2) {
        throw OutOfMemory(fmt::format(
            "one-vs-one on {} classes needs {}, over half of this machine's memory; is the target a class label?",
            classes, readable_size(bytes)));
    }
}

}  // namespace

SvcModel fit(const Context& context, MatrixView x, std::span<const Label> labels, const SvcOptions& options,
             std::span<const double> sample_weight) {
    require(!x.empty(), "the training data is empty: {} rows and {} features", x.rows(), x.cols());
    require(std::ssize(labels) == x.rows(), "there are {} rows but {} labels", x.rows(), labels.size());
    require(sample_weight.empty() || sample_weight.size() == labels.size(), "there are {} rows but {} sample weights",
            x.rows(), sample_weight.size());
    require(options.C > 0, "C must be positive, not {}", options.C);
    require(options.tol > 0 && std::isfinite(options.tol), "tol must be positive, not {}", options.tol);

    const ClassIndex index(labels);
    require(index.count() > 1, "every row has the same label: there is 1 class, and a classifier needs at least two");
    require_room_for_pairs(index.count(), x.rows());
    const std::vector<double> costs = row_costs(index, options, sample_weight);
    const Kernel kernel = options.kernel ? *options.kernel : Kernel::rbf(scale_gamma(context, x));

    // Coefficients cancel in the gradient, and the rounding of kernel values does not: it adds up to about
    // rounding × ‖β‖. Where that would swamp the tolerance in float32, the fit moves to float64.
    for (DType dtype = x.dtype();; dtype = DType::float64) {
        const TrainingPoints points(context, kernel, x, index.rows, dtype);
        const auto too_coarse = [&](double norm) {
            return dtype == DType::float32 && points.rounding() * norm > options.tol;
        };
        if (too_coarse(std::ranges::max(costs))) continue;
        ClassPairs pairs(index, costs);
        points.solve(index.segments, pairs, {options.tol, options.max_iter});
        if (too_coarse(pairs.largest_norm())) continue;

        SvcParts parts = pairs.take_parts();
        parts.kernel = kernel;
        parts.support_vectors = points.rows_on_host(parts.support_rows);
        parts.converged = parts.violation <= options.tol;
        parts.device = points.device();
        return SvcModel(std::move(parts));
    }
}

}  // namespace mercer
