#include "models/net/training.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/checks.hpp"
#include "models/host_rows.hpp"
#include "ops/device/tasks.hpp"
#include "ops/device/vectors.hpp"

namespace mercer {
namespace {

Index bytes_per_row(const NetLayout& layout, const Examples& examples, const NetOptions& options) {
    const Index values =
        Feed::copies_of_a_row(options) * (examples.x.sparse() != nullptr ? 2 : 1) * values_per_row(examples.x) +
        2 * examples.labels.cols() + 2 * layout.values_per_row() +
        (options.batch_size == 1 ? most_deferred_patterns : 0);
    return values * size_of(examples.labels.dtype()) + Index{sizeof(double)};
}

Index spare_bytes(const Backend& backend, MatrixView weights, Index state_rows) {
    return backend.memory_budget() - (1 + state_rows) * weights.cols() * size_of(weights.dtype());
}

/// Whole batches, and whole runs of deferred patterns, as far as memory and a slice of time allow.
Index rows_per_group(const Backend& backend, const NetLayout& layout, const Examples& examples, Index batch_size,
                     Index row_bytes, Index spare) {
    require_room(backend, backend.memory_budget() - spare + batch_size * row_bytes,
                 fmt::format("training this network in batches of {}", batch_size));
    constexpr Index most_steps = Index{1} << 17;  // However small the net, each takes a while.
    // A run of patterns is one launch on a part of the GPU, so the slower type's rate bounds it in either type.
    const auto by_time = static_cast<Index>(backend.operations_per_slice() / layout.operations_per_trained_row());
    const Index most =
        std::min({std::min(backend.nets().group_bytes(), spare / 2) / row_bytes, by_time, most_steps * batch_size,
                  round_up(examples.x.rows(), std::max<Index>(batch_size, most_deferred_patterns))});
    const Index unit = batch_size == 1 && most >= most_deferred_patterns ? most_deferred_patterns : batch_size;
    return std::max<Index>(most / unit, 1) * unit;
}

}  // namespace

NetTraining::NetTraining(const Context::Impl& given_context, const Backend& given_backend,
                         const NetLayout& given_layout, const Examples& given_examples, const NetTargets& targets,
                         const NetOptions& given_options, MatrixView weights, Index state_rows)
    : context(given_context),
      backend(given_backend),
      layout(given_layout),
      examples(given_examples),
      options(given_options),
      head(targets.head),
      classifies(targets.classifies),
      batch_size(options.solver == NetSolver::lbfgs ? 1 : std::min(options.batch_size, examples.total_rows)),
      group_rows(rows_per_group(backend, layout, examples, batch_size, bytes_per_row(layout, examples, options),
                                spare_bytes(backend, weights, state_rows))),
      feed(context, backend, examples, options, group_rows,
           spare_bytes(backend, weights, state_rows) - group_rows * bytes_per_row(layout, examples, options)),
      network(backend, layout, weights, weights.dtype(), group_rows, examples.x.sparse() != nullptr),
      losses_(backend.scratch_matrix(DType::float64, group_rows, 1)) {}

double NetTraining::loss_unit() const {
    if (head.link != OutputLink::identity) return 1;
    const double variance = std::accumulate(examples.target_variances.begin(), examples.target_variances.end(), 0.0);
    return variance > 1e-24 * examples.mean_square_target() ? std::min(1.0, 100 * variance) : 1;
}

double NetTraining::half_squares() {
    const MatrixView all = network.weights();
    const double biases =
        backend.nets().sum_of_squares(all.col_range(layout.penalised(), all.cols() - layout.penalised()));
    return std::isfinite(biases) ? backend.nets().sum_of_squares(all.col_range(0, layout.penalised())) / 2 : biases;
}

Scoring NetTraining::scoring(const Group& rows, double factor, Index first) {
    return {head, rows.labels, factor, elements<double>(losses_.mutable_view()) + first};
}

double NetTraining::sum_of_losses(Index count) const {
    return Vectors(backend).sums(losses_.view().row_range(0, count)).front();
}

void NetTraining::add_across_ranks(MutableMatrixView gradient) const {
    Vectors(backend, context.communicator.get()).add_across_ranks(gradient);
}

double NetTraining::mean_loss(MutableMatrixView gradient) {
    const double fraction = 1 / static_cast<double>(examples.total_rows);
    if (!gradient.empty()) backend.fill(gradient, 0);
    double loss = 0;
    feed.for_plain_groups(examples.training, [&](Index /*number*/, const Group& group) {
        if (gradient.empty()) {
            backend.nets().score(scoring(group, fraction), network.forward(group.x));
        } else {
            network.train(group.x, scoring(group, fraction), {.keep = 1}, gradient);
        }
        loss += fraction * sum_of_losses(group.rows());
    });
    if (!gradient.empty()) add_across_ranks(gradient);
    context.communicator->sum({&loss, 1});
    return loss;
}

void NetTraining::for_each_answer(std::span<const Index> rows, const std::function<void(Index, const double*)>& use) {
    feed.for_plain_groups(rows, [&](Index number, const Group& group) {
        const MutableMatrixView sums = network.forward(group.x);
        backend.run(tasks::ApplyLink{head.link, sums});
        const std::vector<double> answers = Vectors(backend).values_of(sums);
        for (Index i = 0; i < group.rows(); ++i) use(rows[number * group_rows + i], &answers[i * sums.cols()]);
    });
}

double NetTraining::validation_score() {
    const Matrix& labels = examples.labels;
    const Index columns = labels.cols() - 1;
    // The weight; then each column's weighted sum, which becomes its mean.
    std::vector<double> means(1 + columns);
    for (const Index row : examples.held) {
        for (Index k = 0; k <= columns; ++k) means[k] += labels(row, 0) * (k == 0 ? 1 : labels(row, k));
    }
    context.communicator->sum(means);
    const double weight = means[0];
    for (double& mean : means) mean /= weight;

    // The weight of the right rows; then each column's squared errors; then its squares about the mean.
    std::vector<double> sums(1 + 2 * columns);
    for_each_answer(examples.held, [&](Index row, const double* answers) {
        bool right = true;
        for (Index k = 1; k <= columns; ++k) {
            const double truth = labels(row, k);
            right &= head.link == OutputLink::softmax
                         ? likeliest({static_cast<int>(layout.shape().outputs)}, answers) == truth
                         : (answers[k - 1] > 0.5) == (truth > 0.5);
            sums[k] += labels(row, 0) * std::pow(answers[k - 1] - truth, 2);
            sums[columns + k] += labels(row, 0) * std::pow(means[k] - truth, 2);
        }
        sums[0] += right ? labels(row, 0) : 0;
    });
    context.communicator->sum(sums);
    if (classifies) return sums[0] / weight;
    double total = 0;
    for (Index k = 1; k <= columns; ++k)
        total += sums[columns + k] > 0 ? 1 - sums[k] / sums[columns + k] : sums[k] == 0;
    return total / static_cast<double>(columns);
}

bool NetTraining::has_collapsed() {
    constexpr Index most_rows = 256;
    std::vector<Index> rows;
    const Index count = std::ssize(examples.training);
    for (Index i = 0; i < count; i += divide_up(count, most_rows)) {
        if (examples.labels(examples.training[i], 0) > 0) rows.push_back(examples.training[i]);
    }
    std::array<double, 2> varies{};
    auto& [targets_vary, answers_vary] = varies;
    // A rare class may be in none of the sampled rows.
    for (const Index row : examples.training) {
        for (Index k = 1; k < examples.labels.cols() && !rows.empty() && examples.labels(row, 0) > 0; ++k) {
            if (examples.labels(row, k) != examples.labels(rows.front(), k)) targets_vary = 1;
        }
    }
    std::vector<double> first;
    for_each_answer(rows, [&](Index /*row*/, const double* answers) {
        if (first.empty()) first.assign(answers, answers + layout.shape().outputs);
        for (std::size_t k = 0; k < first.size(); ++k) {
            const double size = classifies ? 1 : std::sqrt(examples.target_variances[k]);
            if (std::abs(answers[k] - first[k]) > 1e-6 * size) answers_vary = 1;
        }
    });
    context.communicator->max(varies);
    return targets_vary > answers_vary;
}

}  // namespace mercer
