#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/elements.hpp"
#include "core/retry.hpp"
#include "core/sparse.hpp"
#include "models/class_labels.hpp"
#include "models/host_rows.hpp"
#include "models/input_checks.hpp"
#include "models/net/fit.hpp"
#include "models/net/solvers.hpp"
#include "models/net/stepper.hpp"
#include "ops/device/sharded_rows.hpp"

namespace mercer {
namespace {

std::vector<double> checked_weights(std::span<const double> weights, Index rows) {
    check_sample_weights(weights, rows);
    return {weights.begin(), weights.end()};
}

/// `is_allowed` judges each target, and `allowed` says in words what it takes.
void check_targets(MatrixView targets, bool (*is_allowed)(double), const char* allowed) {
    require(targets.space().is_host(), "y must be on the host");
    for (Index j = 0; j < targets.rows(); ++j) {
        for (Index k = 0; k < targets.cols(); ++k) {
            require(is_allowed(targets(j, k)), "y must be {}, but is {} at index {}", allowed, targets(j, k), j);
        }
    }
}

NetShape shape_of(const Samples& x, const NetOptions& options, std::vector<ConvLayer> convolutions, Index outputs,
                  OutputLink link) {
    const bool has_image = !convolutions.empty();
    return {.features = x.cols(),
            .image = has_image ? image_shape_for(options.image_shape, x.cols()) : ImageShape(),
            .convolutions = std::move(convolutions),
            .hidden = options.hidden_layer_sizes,
            .outputs = outputs,
            .activation = options.activation,
            .link = link};
}

NetParts starting_parts(const NetLayout& layout, DType dtype, const NetOptions& options, NumpyRandom& random) {
    if (!options.start) return {layout.shape(), layout.initial_weights(dtype, options.init_deviation, random), {}};
    NetParts parts = options.start->parts();
    require(parts.shape == layout.shape(),
            "the fit continues a network with other features, layers, activation or outputs; start a new fit instead");
    parts.weights = Matrix::copy_of(parts.weights);
    if (!options.incremental) {
        parts.optimizer = {};
        parts.history.validation_scores.clear();  // They were of other rows.
    }
    return parts;
}

/// Small steps would never carry the output biases to targets that lie far from 0. They bear no penalty, so the
/// objective is the same.
void start_at_offsets(NetTraining& training, NetParts& parts) {
    const std::vector<double> offsets = training.examples.target_offsets();
    if (std::ranges::count(offsets, 0.0) == std::ssize(offsets)) return;
    const MutableMatrixView biases = training.layout.layers().back().biases_in(parts.weights.mutable_view());
    for (Index k = 0; k < biases.cols(); ++k) set_element(biases, 0, k, biases(0, k) + offsets[k]);
    training.backend.copy(parts.weights, training.network.weights());
}

void describe_fit(Fingerprint& print, const NetTraining& training, const NetParts& start) {
    const NetOptions& o = training.options;
    print.add_array(std::string_view("network")).add_array(start.shape.hidden).add_array(start.classes);
    for (const ConvLayer& layer : start.shape.convolutions) print.add(layer.maps, layer.size, layer.stride);
    print.add(training.head.link, training.head.squared, o.activation, o.solver, training.penalty(), o.batch_size,
              o.learning_rate, o.learning_rate_init, o.power_t, o.decay, o.decay_every, o.max_iter, o.max_fun,
              o.shuffle, o.seed, o.tol, o.n_iter_no_change, o.momentum, o.nesterovs_momentum, o.beta_1, o.beta_2,
              o.epsilon, o.early_stopping, o.validation_fraction, o.image_shape.height, o.image_shape.width, o.augment,
              o.max_shift, o.max_rotation, o.max_scaling, o.elastic_deviation, o.elastic_factor, bool(o.transform),
              o.incremental);
    print.add_matrix(start.weights).add_matrix(training.examples.labels);
    const Samples& x = training.examples.x;
    if (x.sparse() == nullptr) return add_rows(print, training.backend, x.values());
    // Either form of the rows resumes a fit. This takes about as long as an epoch.
    for (Index row = 0; row < x.rows(); ++row) {
        training.context.poll();
        print.add_matrix(to_dense(row_range(*x.sparse(), {row, 1})));
    }
}

/// A step takes a GPU a certain time however small it is, in which a CPU does about `least_step` multiply-adds.
Workload workload_of(const NetLayout& layout, const NetOptions& options, Index rows, MemorySpace space) {
    const double least_step = is_pattern_run(layout.shape(), options) ? 3e4 : 1e6;
    const Index batch = options.solver == NetSolver::lbfgs ? rows : std::min(options.batch_size, rows);
    const double per_row = layout.operations_per_trained_row();
    const auto epochs = static_cast<double>(options.incremental ? 1 : options.max_iter);
    return {epochs * static_cast<double>(rows) * per_row, space, static_cast<double>(batch) * per_row < least_step};
}

/// Sparse rows as a dense matrix, if they are images or a dense first layer is the faster. Otherwise nothing.
std::optional<Matrix> densified(const Samples& x, const NetShape& shape, const NetOptions& options) {
    require(x.precomputed() == nullptr, "a network takes no precomputed kernel");
    if (x.sparse() == nullptr) return std::nullopt;
    require_finite_features(*x.sparse());
    const bool are_images = !shape.convolutions.empty() || options.augment != Augment::none || options.transform;
    return are_images || is_better_dense(*x.sparse()) ? std::optional(to_dense(*x.sparse())) : std::nullopt;
}

NetParts fit_parts(const Context::Impl& context, const Samples& given_x, const NetTargets& targets, NetShape shape,
                   std::vector<Label> classes, const NetOptions& given) {
    const Communicator& ranks = *context.communicator;
    check_combination(given);
    NetOptions options = given;
    const std::optional<Matrix> dense = densified(given_x, shape, options);
    const Samples x = dense ? Samples(*dense) : given_x;
    const ShardedShape all = sharded_shape(ranks, x.rows(), x.cols(), x.values().dtype(), "X");
    require(all.rows > 0, "X has 0 rows, and needs at least one");
    require_target_per_row(x.rows(), targets.values.rows());
    const bool is_lbfgs = options.solver == NetSolver::lbfgs;
    if (options.batch_size == 1 && !is_lbfgs) ranks.require_alone("a network with batch_size 1");
    options.seed = ranks.each(options.seed).front();

    const NetLayout layout(std::move(shape));
    ranks.require_same("the number of weights", std::to_string(layout.size()));
    const DType dtype = options.start ? options.start->parts().weights.dtype() : all.dtype;
    const std::shared_ptr<const Backend> backend =
        context.backend_for(workload_of(layout, options, all.rows, x.values().space()).in(dtype));
    // L-BFGS keeps 21 vectors of its history and about 9 others, all in float64.
    const Index state_rows = is_lbfgs ? 1 + 30 * size_of(DType::float64) / size_of(dtype) : 1 + moments_of(options);
    require_room(*backend, (1 + state_rows) * layout.size() * size_of(dtype),
                 fmt::format("training a network of {} weights", layout.size()));

    NumpyRandom random(options.seed);
    NetParts parts = starting_parts(layout, dtype, options, random);
    require(!options.start || parts.classes == classes, "the fit continues a network with other classes");
    parts.classes = std::move(classes);
    const Examples examples = make_examples(ranks, x, targets, dtype, options, random);
    NetTraining training(context, *backend, layout, examples, targets, options, parts.weights, state_rows);
    Checkpoint checkpoint(context, [&](Fingerprint& print) { describe_fit(print, training, parts); });
    if (!options.start && targets.head.link == OutputLink::identity) start_at_offsets(training, parts);
    if (is_lbfgs) {
        minimise_by_lbfgs(training, checkpoint, parts);
    } else {
        descend(training, random, checkpoint, parts);
    }
    parts.history.collapsed = !options.incremental && training.has_collapsed();
    parts.history.device = backend->name();
    return parts;
}

std::vector<Label> classes_for(const Communicator& ranks, std::span<const Label> labels,
                               const NetClassifierOptions& options) {
    std::vector<Label> classes = !options.classes.empty() ? options.classes
                                 : options.start          ? options.start->parts().classes
                                                          : all_classes(ranks, labels);
    require(classes.size() >= 2, "a classifier needs at least 2 classes, but y has {} class", classes.size());
    require_ascending_classes(classes);
    for (const auto& [label, weight] : options.class_weight) {
        require(std::ranges::binary_search(classes, label), "class_weight names {}, which is not a class", label);
        require(weight >= 0 && weight < infinity, "class_weight must be finite and not negative, not {}", weight);
    }
    return classes;
}

}  // namespace

void check_combination(const NetOptions& options) {
    const auto refuse_if = [](bool clashes, const char* message) {
        if (clashes) throw ParameterError(message);
    };
    const bool is_lbfgs = options.solver == NetSolver::lbfgs;
    refuse_if(is_lbfgs && (options.augment != Augment::none || options.transform),
              "`augment` changes the loss in every epoch, which lbfgs cannot follow; take sgd or adam");
    refuse_if(options.incremental && is_lbfgs, "partial_fit needs the solver sgd or adam, not lbfgs");
    refuse_if(options.incremental && options.early_stopping, "partial_fit does not support early_stopping=True");
    refuse_if(options.incremental && options.learning_rate == Schedule::cosine,
              "the cosine schedule needs to know the last epoch, which partial_fit does not; take step");
}

NetClassifierModel train(const Context& context, const Samples& x, std::span<const Label> labels,
                         const NetClassifierOptions& options, std::span<const double> sample_weight) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        const Index rows = std::ssize(labels);
        // One batch of an incremental fit says little of the classes.
        if (!options.incremental) refuse_continuous_labels(ranks, labels);
        const std::vector<Label> classes = classes_for(ranks, labels, options);
        std::vector<double> indices(rows);
        std::vector<double> weights = checked_weights(sample_weight, rows);
        if (!options.class_weight.empty()) weights.resize(rows, 1);
        for (Index j = 0; j < rows; ++j) {
            const auto found = std::ranges::lower_bound(classes, labels[j]);
            require(found != classes.end() && *found == labels[j], "y is {} at index {}, which is not a class",
                    labels[j], j);
            indices[j] = static_cast<double>(found - classes.begin());
            if (const auto factor = options.class_weight.find(labels[j]); factor != options.class_weight.end()) {
                weights[j] *= factor->second;
            }
        }
        const bool is_binary = classes.size() == 2;
        const Head head{is_binary ? OutputLink::logistic : OutputLink::softmax, options.squared_error};
        const NetShape shape =
            shape_of(x, options, options.conv_layers, is_binary ? 1 : std::ssize(classes), head.link);
        const NetTargets targets{MatrixView(indices.data(), rows, 1), std::move(weights), head, true};
        return NetClassifierModel(fit_parts(attempt.impl(), x, targets, shape, classes, options));
    });
}

NetClassifierModel train(const Context& context, const Samples& x, MatrixView indicators,
                         const NetClassifierOptions& options, std::span<const double> sample_weight) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        sharded_shape(ranks, indicators, "y");
        require(indicators.cols() >= 2, "indicators need at least 2 columns, not {}", indicators.cols());
        require(options.class_weight.empty(), "class_weight needs one label for each row; use sample_weight");
        check_targets(indicators, [](double y) { return y == 0 || y == 1; }, "0 or 1");
        const std::vector<Label> classes = numbers_in({0, indicators.cols()});
        const Head head{OutputLink::logistic, options.squared_error};
        const NetShape shape = shape_of(x, options, options.conv_layers, indicators.cols(), head.link);
        const NetTargets targets{indicators, checked_weights(sample_weight, x.rows()), head, true};
        return NetClassifierModel(fit_parts(attempt.impl(), x, targets, shape, classes, options));
    });
}

NetRegressorModel train(const Context& context, const Samples& x, MatrixView targets,
                        const NetRegressorOptions& options, std::span<const double> sample_weight) {
    return together_with_retries(context, [&](const Context& attempt, const Communicator& ranks) {
        sharded_shape(ranks, targets, "y");
        check_targets(targets, [](double y) { return std::isfinite(y); }, "finite, not NaN or infinity");
        if (options.poisson) check_targets(targets, [](double y) { return y >= 0; }, "at least 0 for the Poisson loss");
        const Head head{options.poisson ? OutputLink::exp : OutputLink::identity};
        const NetShape shape = shape_of(x, options, {}, targets.cols(), head.link);
        const NetTargets weighted{targets, checked_weights(sample_weight, x.rows()), head, false};
        return NetRegressorModel(fit_parts(attempt.impl(), x, weighted, shape, {}, options));
    });
}

}  // namespace mercer
