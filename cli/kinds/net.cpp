#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "console.hpp"
#include "kinds/classes.hpp"
#include "kinds/classifier.hpp"
#include "kinds/net_arguments.hpp"
#include "kinds/regressor.hpp"
#include "models/net/options.hpp"
#include "models/net/prediction.hpp"
#include "option_values.hpp"
#include "plot/plot.hpp"
#include "ranks.hpp"

namespace mercer::cli {
namespace {

template <class Model>
std::string plot_loss(const Context& /*context*/, const io::StoredModel& stored, const Table& /*training*/) {
    const NetParts& parts = std::any_cast<const Model&>(stored.model).parts();
    const std::vector<double>& losses = parts.history.loss_curve;
    Plot::Values iterations(losses.size());
    std::iota(iterations.begin(), iterations.end(), 1);
    Plot plot("Loss curve", {parts.optimizer.epochs > 0 ? "epoch" : "step"}, {"loss", true});
    plot.add_line(iterations, losses, "training loss");
    if (Plot::Values errors = parts.history.validation_scores; !errors.empty()) {
        for (double& error : errors) error = 1 - error;
        plot.add_line(iterations, errors, parts.classes.empty() ? "held-out 1 - R²" : "held-out error rate", 1);
    }
    return plot.to_svg();
}

template <class Model>
Trainer net_trainer(Target target, const std::shared_ptr<const NetOptions>& given, const decltype(Trainer::fit)& fit) {
    const auto check = [given] {
        try {
            check_options(*given);
        } catch (const InvalidArgument& error) {
            throw UsageError(error.what());
        }
    };
    return {.target = target,
            .takes_weights = true,
            .minds_scales = [given] { return given->image_shape == ImageShape() && given->augment == Augment::none; },
            .check_options = check,
            .fit = fit,
            .shards = true,
            .checkpoints = true,
            .plot = plot_loss<Model>};
}

template <class Options>
Options seeded(Options options, std::uint64_t seed) {
    options.seed = static_cast<std::uint32_t>(seed ^ seed >> 32);
    return options;
}

template <bool Convolves>
Trainer make_classifier(Command& command) {
    const auto given = std::make_shared<NetClassifierOptions>(Convolves ? simard_net() : NetClassifierOptions());
    const auto class_weights = std::make_shared<ClassWeights>();
    if (Convolves) add_conv_layers(command, given->conv_layers);
    command.add_option("--loss", "log_loss|squared_error", "Of the probabilities (default: log_loss)",
                       [&options = *given](const std::string& text) {
                           options.squared_error = to_choice(text, {"log_loss", "squared_error"}) == 1;
                       });
    class_weights->add_to(command);
    add_net_options(command, *given);
    const auto fit_table = [given, class_weights](const Context& context, const Training& training) -> Fitted {
        const Table& table = training.table;
        const std::vector<Label> labels = class_labels(table);
        NetClassifierOptions options = seeded(*given, training.seed);
        options.class_weight = class_weights->resolve(table, ranks().gather(labels));
        Json parameters = parameters_of(options);
        parameters["loss"] = options.squared_error ? "squared_error" : "log_loss";
        parameters["class_weight"] = class_weights->parameter(table);
        if (Convolves) parameters["conv_layers"] = parameter_of(options.conv_layers);
        return {fit(context, table.x, labels, options, training.sample_weight), parameters};
    };
    Trainer trainer = net_trainer<NetClassifierModel>(Target::classes, given, fit_table);
    if (Convolves) trainer.minds_scales = [] { return false; };  // Pixels share a scale, whatever their ranges.
    return trainer;
}

Trainer make_regressor(Command& command) {
    const auto given = std::make_shared<NetRegressorOptions>();
    command.add_option("--loss", "squared_error|poisson", "poisson needs --normalize-y no (default: squared_error)",
                       [&options = *given](const std::string& text) {
                           options.poisson = to_choice(text, {"squared_error", "poisson"}) == 1;
                       });
    add_net_options(command, *given);
    const auto fit_table = [given](const Context& context, const Training& training) -> Fitted {
        const Table& table = training.table;
        if (given->poisson && table.encoding.target_offset() != 0) {
            throw UsageError("--loss poisson needs the counts as they are; add --normalize-y no");
        }
        const NetRegressorOptions options = seeded(*given, training.seed);
        Json parameters = parameters_of(options);
        parameters["loss"] = options.poisson ? "poisson" : "squared_error";
        return {fit(context, table.x, as_column(table.y), options, training.sample_weight), parameters};
    };
    return net_trainer<NetRegressorModel>(Target::standardized_numbers, given, fit_table);
}

/// What the two predictors share.
template <class Base, class Model>
class NetPredictor : public Base {
public:
    template <class... BaseArguments>
    explicit NetPredictor(Model model, const BaseArguments&... arguments)
        : Base(arguments...), model_(std::move(model)) {
        const NetShape& shape = model_.parts().shape;
        if (shape.outputs == 1 || shape.link == OutputLink::softmax) return;
        throw FormatError(fmt::format("the model has {} targets, and the program takes one; load it in Python or C++",
                                      shape.outputs));
    }

    std::string device(const Context& context, const Table& table) const override {
        return prediction_device(context, model_, table.x);
    }

    void describe(Report& report) const override {
        const NetParts& parts = model_.parts();
        const NetHistory& history = parts.history;
        if (const ImageShape& image = parts.shape.image; !parts.shape.convolutions.empty()) {
            report.add("image_shape", std::vector{image.height, image.width, image.channels});
            report.add("conv_layers", parameter_of(parts.shape.convolutions));
        }
        report.add("hidden_layer_sizes", parts.shape.hidden);
        report.add("activation", activation_names[static_cast<std::size_t>(parts.shape.activation)]);
        report.add("weights", parts.weights.cols());
        report.add("iterations", history.iterations);
        report.add("loss", history.loss);
        if (!history.validation_scores.empty())
            report.add("validation_score", std::ranges::max(history.validation_scores));
        report.add("converged", history.converged);
        report.add("device", history.device);
    }

    void warn_of_poor_fit(const Context& /*context*/, const Table& /*training*/) const override {
        const NetHistory& history = model_.parts().history;
        if (history.collapsed) {
            warn(
                "the network gives every row the same answer; try --normalize standard or a lower "
                "--learning-rate-init");
        } else if (!history.converged) {
            warn(fmt::format("the loss was still falling after {} iterations; raise --max-iter", history.iterations));
        }
    }

protected:
    const Model& model() const { return model_; }

private:
    Model model_;
};

class NetRegressor : public NetPredictor<Regressor, NetRegressorModel> {
public:
    using NetPredictor::NetPredictor;

private:
    std::vector<double> model_answers(const Context& context, const Table& table) const override {
        return first_column(predict(context, model(), table.x));
    }
};

class NetClassifier : public NetPredictor<Classifier, NetClassifierModel> {
public:
    NetClassifier(const NetClassifierModel& fitted, const io::Schema& schema)
        : NetPredictor(fitted, fitted.parts().classes, schema) {}

    void describe(Report& report) const override {
        report.add("classes", class_names());
        NetPredictor::describe(report);
    }

private:
    std::vector<Label> answers(const Context& context, const Table& table) const override {
        return predict(context, model(), table.x);
    }
    Matrix probabilities(const Context& context, const Table& table) const override {
        return predict_proba(context, model(), table.x);
    }
};

}  // namespace

Kind mlp_classifier_kind() {
    return {"mlp-classifier", "Classification by a network of dense layers", make_classifier<false>,
            make_predictor<NetClassifier, NetClassifierModel>};
}

Kind mlp_regressor_kind() {
    return {"mlp-regressor", "Regression by a network of dense layers", make_regressor,
            make_predictor<NetRegressor, NetRegressorModel>};
}

Kind convnet_kind() {
    return {"convnet", "Classification of images by convolutions and dense layers", make_classifier<true>,
            make_predictor<NetClassifier, NetClassifierModel>};
}

}  // namespace mercer::cli
