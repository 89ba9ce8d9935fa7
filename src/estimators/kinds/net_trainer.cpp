#include <array>

#include "core/checks.hpp"
#include "estimators/class_weights.hpp"
#include "estimators/front_end.hpp"
#include "estimators/kinds/net_model.hpp"
#include "estimators/trainer.hpp"
#include "models/net/fit.hpp"

namespace mercer::estimators {
namespace {

constexpr std::array<std::string_view, 3> solver_names = {"adam", "sgd", "lbfgs"};
constexpr std::array<std::string_view, 5> schedule_names = {"constant", "invscaling", "adaptive", "step", "cosine"};
constexpr std::array<std::string_view, 3> augment_names = {"none", "affine", "elastic"};
constexpr std::array<std::string_view, 2> classifier_losses = {"log_loss", "squared_error"};
constexpr std::array<std::string_view, 2> regressor_losses = {"squared_error", "poisson"};

std::vector<Index> to_sizes(std::string_view name, const Value& value, std::string_view separators) {
    std::vector<Index> sizes;
    for (const Value& size : items_of(value, separators)) sizes.push_back(to_integer(name, size, 1));
    return sizes;
}

void declare_descent(OptionTable& table, NetOptions& options) {
    constexpr Interval under_one = from_and_under(0, 1);
    table.choice("solver", options.solver, solver_names, "The optimiser");
    table.number("alpha", options.alpha, not_negative, "The weight of the L2 penalty");
    table.custom(
        "batch_size", "N", "The rows of a step; 1 is per-pattern training", [&] { return options.batch_size; },
        [&](const Value& value) {
            options.batch_size = value == "auto" ? NetOptions().batch_size : to_integer("batch_size", value, 1);
        });
    table.choice("learning_rate", options.learning_rate, schedule_names, "The schedule of the rate");
    table.number("learning_rate_init", options.learning_rate_init, above_zero, "The first learning rate");
    table.number("power_t", options.power_t, not_negative, "The exponent of the invscaling schedule");
    table.number("decay", options.decay, closed_unit, "The factor of the step schedule");
    table.integer("decay_every", options.decay_every, 1, "The epochs between cuts of the step schedule");
    table.number("momentum", options.momentum, closed_unit, "Of sgd; 0 is plain SGD");
    table.boolean("nesterovs_momentum", options.nesterovs_momentum, "Whether momentum looks ahead");
    table.number("beta_1", options.beta_1, under_one, "What Adam keeps of its mean gradient");
    table.number("beta_2", options.beta_2, under_one, "What Adam keeps of its mean square");
    table.number("epsilon", options.epsilon, above_zero, "Added to Adam's divisor");
    table.boolean("shuffle", options.shuffle, "Whether each epoch has a new order");
    table.custom(
        "init_deviation", "NUMBER", "Of normal first weights, in place of Glorot's rule",
        [&] { return options.init_deviation == 0 ? Value() : options.init_deviation; },
        [&](const Value& value) {
            options.init_deviation = value.is_null() ? 0 : to_number("init_deviation", value, not_negative);
        });
}

void declare_stopping(OptionTable& table, NetOptions& options) {
    table.integer("max_iter", options.max_iter, 1, "The most epochs, or steps of lbfgs");
    table.integer("max_fun", options.max_fun, 1, "The most gradients of lbfgs");
    table.number("tol", options.tol, not_negative, "The least gain that counts, or the gradient at which lbfgs ends");
    table.custom(
        "n_iter_no_change", "N", "Stop after more epochs than this that gain under tol",
        [&] { return options.n_iter_no_change == INT64_MAX ? Value(infinity) : options.n_iter_no_change; },
        [&](const Value& value) {
            options.n_iter_no_change = value == infinity ? INT64_MAX : to_integer("n_iter_no_change", value, 1);
        });
    table.boolean("early_stopping", options.early_stopping, "Keep the weights that do best on held-out training rows")
        .as_flag();
    table.number("validation_fraction", options.validation_fraction, from_and_under(0, 1),
                 "The fraction of those rows");
}

void declare_images(OptionTable& table, NetOptions& options) {
    const auto set_shape = [&](const Value& value) {
        std::vector<Index> sizes = to_sizes("image_shape", value, ",x");
        if (sizes.size() == 2) sizes.push_back(1);
        if (sizes.size() != 3 && !value.is_null())
            refuse("image_shape", "height, width and perhaps channels, such as 28,28", value);
        options.image_shape = value.is_null() ? ImageShape() : ImageShape{sizes[0], sizes[1], sizes[2]};
    };
    table
        .custom(
            "image_shape", "H,W[,C]", "Of a row, with a pixel's channels together. Without it, a square",
            [&] { return options.image_shape == ImageShape() ? Value() : to_value(options.image_shape); }, set_shape)
        .written(Syntax::items);
    table.choice("augment", options.augment, augment_names, "Distort each image anew in every epoch").get = [&] {
        return options.augment == Augment::none ? Value() : augment_names.at(static_cast<std::size_t>(options.augment));
    };
    table.number("max_shift", options.max_shift, not_negative, "Of an affine distortion, in pixels");
    table.number("max_rotation", options.max_rotation, not_negative, "Of an affine distortion, in degrees");
    table.number("max_scaling", options.max_scaling, from_and_under(0, 1),
                 "Of an affine distortion, as a fraction of the size");
    table.number("elastic_deviation", options.elastic_deviation, above_and_up_to(0, 1e4),
                 "The smoothing of an elastic distortion, in pixels");
    table.number("elastic_factor", options.elastic_factor, not_negative, "The strength of an elastic distortion");
}

void declare_convolutions(OptionTable& table, std::vector<ConvLayer>& layers) {
    const auto set = [&](const Value& value) {
        layers.clear();
        for (const Value& layer : items_of(value)) {
            const std::vector<Index> sizes = to_sizes("conv_layers", layer, ":");
            if (sizes.size() != 3)
                refuse("conv_layers", "one or more (maps, size, stride), or MAPS:SIZE:STRIDE", value);
            layers.push_back({sizes[0], sizes[1], sizes[2]});
        }
        if (layers.empty()) refuse("conv_layers", "one or more (maps, size, stride)", value);
    };
    table.custom(
             "conv_layers", "MAPS:SIZE:STRIDE,...", "The convolutions", [&] { return to_value(layers); }, set)
        .written(Syntax::items);
}

template <class Options>
class NetTrainer final : public Trainer {
    static constexpr bool classifies = std::is_same_v<Options, NetClassifierOptions>;
    using Typed = std::conditional_t<classifies, NetClassifierModel, NetRegressorModel>;

public:
    explicit NetTrainer(const Options& options) : options_(options), seed_(options.seed) {
        if constexpr (classifies) {
            if (!options.conv_layers.empty()) declare_convolutions(table, options_.conv_layers);
            table.choice("loss", options_.squared_error, classifier_losses, "Of the probabilities");
            class_weights_ = ClassWeights(options.class_weight);
            class_weights_.declare(table);
        } else {
            table.choice("loss", options_.poisson, regressor_losses, "poisson needs the counts unscaled");
        }
        table.custom(
            "hidden_layer_sizes", "N,N,...", "The units of each hidden layer, or none",
            [this] { return options_.hidden_layer_sizes; },
            [this](const Value& value) { options_.hidden_layer_sizes = to_sizes("hidden_layer_sizes", value, ","); });
        table.choice("activation", options_.activation, activation_names, "Of the hidden units");
        declare_descent(table, options_);
        declare_stopping(table, options_);
        declare_images(table, options_);
        table.seed(seed_);
    }

    std::string_view kind() const {
        if constexpr (classifies) return options_.conv_layers.empty() ? "mlp-classifier" : "convnet";
        return "mlp-regressor";
    }

    void check() const override { check_combination(options_); }

    /// Pixels share a scale, whatever their ranges.
    bool minds_scales() const override {
        return kind() != "convnet" && options_.image_shape == ImageShape() && options_.augment == Augment::none;
    }
    bool minds_offsets() const override { return true; }

    std::map<Label, double> class_weights(const Context& context, const Dataset& data) override {
        return class_weights_.resolve(context, data);
    }

    ModelPointer fit(Fit& fit) override {
        Options options = options_;
        options.seed = static_cast<std::uint32_t>(seed_ ^ seed_ >> 32);
        if (const auto* extra = std::any_cast<NetExtra>(&fit.extra)) {
            options.transform = extra->transform;
            options.incremental = extra->incremental;
            if (extra->start) options.start = std::any_cast<Typed>(extra->start->typed());
            if constexpr (classifies) options.classes = extra->classes;
        }
        const Typed model = train_on(fit, options);
        const NetHistory& history = model.parts().history;
        if (history.collapsed) {
            fit.warn(Warning::Cause::poor_fit,
                     "the network gives every row the same answer: scale the features with `normalize=standard`, or "
                     "lower `learning_rate_init`");
        }
        if (!history.converged) {
            // Filters that were written for scikit-learn match these words.
            fit.warn(Warning::Cause::not_converged,
                     "Maximum iterations (`max_iter={}`{}) reached and the optimization hasn't converged yet: the loss "
                     "is {:.3g}",
                     options.max_iter,
                     options.solver == NetSolver::lbfgs ? fmt::format(" or `max_fun={}`", options.max_fun) : "",
                     history.loss);
        }
        return NetOf<Typed>::wrap(model);
    }

private:
    Typed train_on(const Fit& fit, Options& options) {
        const Dataset& data = fit.data;
        if constexpr (classifies) {
            if (data.y.cols() > 0) {  // Labels that may occur together.
                require(!class_weights_.is_set(), "class_weight needs one label for each row; use sample_weight");
                return train(fit.context, data.x, data.y.view(), options, data.sample_weight);
            }
            if (options.incremental && class_weights_.is_balanced())
                refuse("class_weight", "a dict, as partial_fit sees only some rows", "balanced");
            options.class_weight = class_weights_.resolve(fit.context, data, options.classes);
            return train(fit.context, data.x, data.labels, options, data.sample_weight);
        } else {
            if (options.poisson && data.standardize_y)
                throw ParameterError("`loss=poisson` needs the counts as they are; add `normalize_y=no`");
            return train(fit.context, data.x, data.y, options, data.sample_weight);
        }
    }

    Options options_;
    std::uint64_t seed_;
    ClassWeights class_weights_;
};

template <class Options, class Targets>
auto fit_net(const Context& context, const Samples& x, Targets y, const Options& options,
             std::span<const double> weights) {
    const NetTrainer trainer(options);
    return fit_typed(context, trainer.kind(), trainer,
                     [&](const Context& bound) { return train(bound, x, y, options, weights); });
}

template <class Typed, class Options>
Kind net_kind(const char* name, const char* summary, Task task, const Options& defaults) {
    return make_kind<NetTrainer<Options>, NetOf<Typed>>(
        {.name = name,
         .summary = summary,
         .task = task,
         .takes_sample_weight = true,
         .keeps_rows_sparse = std::string_view(name) != "convnet",
         .shards = true,
         .checkpoints = true,
         .first_try = {.parameters = {{"random_state", 0}}, .standardize_y = task == Task::regression}},
        defaults);
}

}  // namespace

std::vector<Kind> net_kinds() {
    using enum Task;
    return {net_kind<NetClassifierModel>("mlp-classifier", "Classification by a network of dense layers",
                                         classification, NetClassifierOptions()),
            net_kind<NetRegressorModel>("mlp-regressor", "Regression by a network of dense layers", regression,
                                        NetRegressorOptions()),
            net_kind<NetClassifierModel>("convnet", "Classification of images by convolutions and dense layers",
                                         classification, simard_net())};
}

}  // namespace mercer::estimators

namespace mercer {

NetClassifierOptions simard_net() {
    NetClassifierOptions options;
    options.conv_layers = {{5, 5, 2}, {50, 5, 2}};
    return options;
}

NetClassifierModel fit(const Context& context, const Samples& x, std::span<const Label> labels,
                       const NetClassifierOptions& options, std::span<const double> sample_weight) {
    return estimators::fit_net(context, x, labels, options, sample_weight);
}

NetClassifierModel fit(const Context& context, const Samples& x, MatrixView indicators,
                       const NetClassifierOptions& options, std::span<const double> sample_weight) {
    return estimators::fit_net(context, x, indicators, options, sample_weight);
}

NetRegressorModel fit(const Context& context, const Samples& x, MatrixView targets, const NetRegressorOptions& options,
                      std::span<const double> sample_weight) {
    return estimators::fit_net(context, x, targets, options, sample_weight);
}

}  // namespace mercer
