#include <algorithm>
#include <cmath>
#include <utility>

#include "core/checks.hpp"
#include "core/retry.hpp"
#include "models/class_labels.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "models/linear/linear_svm.hpp"
#include "ops/device/sharded_rows.hpp"
#include "solvers/primal/primal_solver.hpp"

namespace mercer {
namespace {

/// Returns the type of all the ranks' rows.
DType check_data(const Communicator& ranks, const Samples& x, Index targets, std::span<const double> weights) {
    check_linear_rows(x);
    const ShardedShape shape = sharded_shape(ranks, x.rows(), x.cols(), x.values().dtype(), "X");
    require_rows_and_features(shape.rows, x.cols());
    require_target_per_row(x.rows(), targets);
    check_sample_weights(weights, x.rows());
    const bool has_weight = weights.empty() ? x.rows() > 0 : std::ranges::max(weights) > 0;
    require(ranks.any(has_weight), "every sample weight is zero");
    return shape.dtype;
}

/// How the device's memory is divided. All ranks agree on all but the rows' part.
struct MemoryPlan {
    Index problems;  ///< Solved together.
    bool has_room_for_factors;
    Index row_bytes;

    MemoryPlan(const Backend& backend, const Communicator& ranks, const Samples& x, Index all_problems) {
        const auto least = [&](Index local) { return static_cast<Index>(ranks.min_of(static_cast<double>(local))); };
        const Index each = primal_bytes(x.rows(), x.cols() + 1);
        require_room(backend, each, "this fit");
        const Index most = least(std::clamp<Index>(backend.memory_budget() / 2 / each, 1, tasks::most_problems));
        problems = divide_up(all_problems, divide_up(all_problems, most));
        const Index rest = std::max(backend.memory_budget() - problems * each, each / 8);
        const double for_all_factors = 8 * std::pow(x.cols() + 1, 2) * static_cast<double>(problems + 1);
        has_room_for_factors = ranks.all(for_all_factors <= static_cast<double>(rest) / 4);
        row_bytes = rest - rest / 8 - (has_room_for_factors ? static_cast<Index>(for_all_factors) : 0);
    }
};

/// NaN and infinity survive a product with zeros.
void require_finite(const DesignMatrix& x) {
    const ColumnMatrix products(x.backend(), x.local_rows(), 1);
    x.multiply(ColumnMatrix(x.backend(), x.cols(), 1), first_problems(1), products);
    require_finite_products(x.backend(), products, 0);
}

template <class Options>
LinearSvmParts fit_parts(const Context::Impl& context, const Samples& x, PrimalProblems problems,
                         const Options& options) {
    constexpr double operations_per_entry = 1000;  // Some hundred passes, which wait for memory.
    const Communicator& ranks = *context.communicator;
    const Range classes = problems.classes;
    const Index count = std::max<Index>(classes.count, 1);
    const MatrixView values = x.values();
    const auto backend = context.backend_for(
        {operations_per_entry * static_cast<double>(values.rows() * values.cols() * count), values.space()});
    const MemoryPlan plan(*backend, ranks, x, count);
    const double bias = options.fit_intercept ? options.intercept_scaling : 0;
    const DesignMatrix design(*backend, ranks, x, bias, {plan.problems, plan.row_bytes}, [&] { context.poll(); });
    require_finite(design);

    LinearSvmParts parts;
    parts.weights = Matrix(DType::float64, count, x.cols());
    for (Index first = 0; first < count; first += plan.problems) {
        const Range group = piece_at(first, plan.problems, count);
        if (classes.count > 0) problems.classes = {classes.first + first, group.count};
        const auto progress = [&](double fraction) {
            context.report("training", (static_cast<double>(first) + fraction * static_cast<double>(group.count)) /
                                           static_cast<double>(count));
        };
        const PrimalSolution solution =
            solve_primal(design, problems, {options.tol, options.max_iter, plan.has_room_for_factors, progress});
        for (Index k = 0; k < group.count; ++k) {
            const double* weights = &solution.weights[k * design.cols()];
            std::copy_n(weights, x.cols(), &parts.weights.mutable_view().at<double>(first + k, 0));
            parts.intercepts.push_back(bias * weights[x.cols()]);
        }
        parts.iterations = std::max(parts.iterations, solution.steps);
        parts.gap = std::max(parts.gap, solution.gap);
    }
    parts.converged = parts.gap <= options.tol;
    parts.device = backend->name();
    return parts;
}

}  // namespace

LinearSvcModel train(const Context& context, const Samples& x, std::span<const Label> labels,
                     const LinearSvcOptions& options, std::span<const double> sample_weight) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        const DType dtype = check_data(ranks, x, std::ssize(labels), sample_weight);
        refuse_continuous_labels(ranks, labels);
        const std::vector<Label> classes = all_classes(ranks, labels);
        const Index count = std::ssize(classes);
        require(count >= 2, "a classifier needs at least 2 classes, but y has {}", count);

        std::vector<double> numbers;
        numbers.reserve(labels.size());
        for (const Label label : labels)
            numbers.push_back(static_cast<double>(std::ranges::lower_bound(classes, label) - classes.begin()));
        std::vector<double> plain(sample_weight.begin(), sample_weight.end());
        if (!options.class_weight.empty()) plain.resize(labels.size(), 1);
        std::vector<double> with_class = plain;
        for (std::size_t i = 0; i < plain.size(); ++i) {
            const auto factor = options.class_weight.find(labels[i]);
            if (factor != options.class_weight.end()) with_class[i] *= factor->second;
        }
        LinearSvmParts parts = fit_parts(attempt.impl(), x,
                                         {.targets = numbers,
                                          .classes = count == 2 ? Range{1, 1} : Range{0, count},
                                          .c = options.C,
                                          .weights = count == 2 ? with_class : plain,
                                          .positive_weights = with_class,
                                          .is_loss_squared = options.squared_loss,
                                          .is_penalty_squared = options.penalty == LinearPenalty::l2},
                                         options);
        parts.classes = classes;
        parts.dtype = dtype;
        return LinearSvcModel(std::move(parts));
    });
}

LinearSvrModel train(const Context& context, const Samples& x, std::span<const double> targets,
                     const LinearSvrOptions& options, std::span<const double> sample_weight) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        const DType dtype = check_data(ranks, x, std::ssize(targets), sample_weight);
        require_finite_rows(MatrixView(targets.data(), x.rows(), 1), "y");
        LinearSvmParts parts = fit_parts(attempt.impl(), x,
                                         {.targets = targets,
                                          .epsilon = options.epsilon,
                                          .c = options.C,
                                          .weights = sample_weight,
                                          .is_loss_squared = options.squared_loss},
                                         options);
        parts.dtype = dtype;
        return LinearSvrModel(std::move(parts));
    });
}

}  // namespace mercer
