#include "kinds/net_arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <type_traits>

#include "io/text/text.hpp"
#include "models/net/options.hpp"
#include "option_values.hpp"

namespace mercer::cli {
namespace {

template <class Value>
struct Setting {
    const char* name;  ///< As in Python.
    Value NetOptions::* member;
    const char* help;
};

constexpr std::array<Setting<Index>, 5> counts = {{
    {"batch_size", &NetOptions::batch_size, "The rows of a step; 1 is per-pattern training"},
    {"max_iter", &NetOptions::max_iter, "The most epochs, or steps of lbfgs"},
    {"max_fun", &NetOptions::max_fun, "The most gradients of lbfgs"},
    {"n_iter_no_change", &NetOptions::n_iter_no_change, "Stop after more epochs than this that gain under --tol"},
    {"decay_every", &NetOptions::decay_every, "The epochs between cuts of the step schedule"},
}};

constexpr std::array<Setting<double>, 11> training_numbers = {{
    {"alpha", &NetOptions::alpha, "The weight of the L2 penalty"},
    {"learning_rate_init", &NetOptions::learning_rate_init, "The first learning rate"},
    {"power_t", &NetOptions::power_t, "The exponent of the invscaling schedule"},
    {"decay", &NetOptions::decay, "The factor of the step schedule"},
    {"momentum", &NetOptions::momentum, "Of sgd; 0 is plain SGD"},
    {"beta_1", &NetOptions::beta_1, "What Adam keeps of its mean gradient"},
    {"beta_2", &NetOptions::beta_2, "What Adam keeps of its mean square"},
    {"epsilon", &NetOptions::epsilon, "Added to Adam's divisor"},
    {"tol", &NetOptions::tol, "The least gain that counts, or the gradient at which lbfgs ends"},
    {"validation_fraction", &NetOptions::validation_fraction, "The share of rows that --early-stopping holds out"},
    {"init_deviation", &NetOptions::init_deviation, "Of normal first weights; 0 takes Glorot's rule"},
}};

constexpr std::array<Setting<double>, 5> distortion_numbers = {{
    {"max_shift", &NetOptions::max_shift, "Of an affine distortion, in pixels"},
    {"max_rotation", &NetOptions::max_rotation, "Of an affine distortion, in degrees"},
    {"max_scaling", &NetOptions::max_scaling, "Of an affine distortion, as a share of the size"},
    {"elastic_deviation", &NetOptions::elastic_deviation, "The smoothing of an elastic distortion, in pixels"},
    {"elastic_factor", &NetOptions::elastic_factor, "The strength of an elastic distortion"},
}};

template <class Value, std::size_t Count>
void add_settings(Command& command, const std::array<Setting<Value>, Count>& settings, NetOptions& options) {
    constexpr bool is_count = std::is_integral_v<Value>;
    for (const auto& [name, member, help] : settings) {
        std::string flag = fmt::format("--{}", name);
        std::ranges::replace(flag, '_', '-');
        Value& value = options.*member;
        command.add_option(flag, is_count ? "N" : "NUMBER", fmt::format("{} (default: {})", help, value),
                           [&value](const std::string& text) {
                               if constexpr (is_count) {
                                   value = to_integer(text, 1);
                               } else {
                                   value = to_not_negative(text);
                               }
                           });
    }
}

template <class Enum, std::size_t Count>
void add_choice(Command& command, const std::string& flag, const std::array<const char*, Count>& names,
                std::string_view help, Enum& value) {
    command.add_option(
        flag, fmt::to_string(fmt::join(names, "|")),
        fmt::format("{} (default: {})", help, names[static_cast<std::size_t>(value)]),
        [&](const std::string& text) { value = static_cast<Enum>(to_choice(text, {names.begin(), names.end()})); });
}

void add_yes_or_no(Command& command, const std::string& flag, const std::string& help, bool& value) {
    command.add_option(flag, "yes|no", help + " (default: yes)",
                       [&](const std::string& text) { value = to_boolean(text); });
}

std::vector<Index> to_sizes(std::string_view text, std::string_view separators) {
    std::vector<Index> sizes;
    for (const std::string& piece : split(text, separators)) sizes.push_back(to_integer(piece, 1));
    return sizes;
}

ImageShape to_image_shape(const std::string& text) {
    std::vector<Index> sizes = to_sizes(text, ",x");
    if (sizes.size() == 2) sizes.push_back(1);
    if (sizes.size() != 3) throw UsageError("give height, width and perhaps channels, such as 28,28 or 32,32,3");
    return {sizes[0], sizes[1], sizes[2]};
}

}  // namespace

void add_net_options(Command& command, NetOptions& options) {
    command.add_option("--hidden-layer-sizes", "N,N,...", "The units of each hidden layer, or none (default: 100)",
                       [&](const std::string& text) {
                           options.hidden_layer_sizes = text == "none" ? std::vector<Index>() : to_sizes(text, ",");
                       });
    add_choice(command, "--activation", activation_names, "Of the hidden units", options.activation);
    add_choice(command, "--solver", net_solver_names, "The optimiser", options.solver);
    add_choice(command, "--learning-rate", schedule_names, "The schedule of the rate", options.learning_rate);
    add_settings(command, counts, options);
    add_settings(command, training_numbers, options);
    add_yes_or_no(command, "--nesterovs-momentum", "Whether momentum looks ahead", options.nesterovs_momentum);
    add_yes_or_no(command, "--shuffle", "Whether each epoch has a new order", options.shuffle);
    command.add_flag("--early-stopping", "Keep the weights that do best on held-out training rows",
                     options.early_stopping);

    command.begin_group("Images");
    command.add_option("--image-shape", "H,W[,C]", "Of a row, with a pixel's channels together (default: a square)",
                       [&](const std::string& text) { options.image_shape = to_image_shape(text); });
    add_choice(command, "--augment", augment_names, "Distort each image anew in every epoch", options.augment);
    add_settings(command, distortion_numbers, options);
}

void add_conv_layers(Command& command, std::vector<ConvLayer>& layers) {
    command.add_option("--conv-layers", "MAPS:SIZE:STRIDE,...", "The convolutions (default: 5:5:2,50:5:2)",
                       [&](const std::string& text) {
                           layers.clear();
                           for (const std::string& layer : split(text, ",")) {
                               const std::vector<Index> sizes = to_sizes(layer, ":");
                               if (sizes.size() != 3) throw UsageError(io::quote(layer) + " is not MAPS:SIZE:STRIDE");
                               layers.push_back({sizes[0], sizes[1], sizes[2]});
                           }
                       });
}

Json parameters_of(const NetOptions& options) {
    Json parameters = {{"hidden_layer_sizes", options.hidden_layer_sizes},
                       {"activation", activation_names[static_cast<std::size_t>(options.activation)]},
                       {"solver", net_solver_names[static_cast<std::size_t>(options.solver)]},
                       {"learning_rate", schedule_names[static_cast<std::size_t>(options.learning_rate)]},
                       {"nesterovs_momentum", options.nesterovs_momentum},
                       {"shuffle", options.shuffle},
                       {"early_stopping", options.early_stopping},
                       {"random_state", options.seed}};
    const auto add = [&](const auto& settings) {
        for (const auto& setting : settings) parameters[setting.name] = options.*setting.member;
    };
    add(counts);
    add(training_numbers);
    add(distortion_numbers);
    if (options.augment != Augment::none)
        parameters["augment"] = augment_names[static_cast<std::size_t>(options.augment)];
    if (const ImageShape& image = options.image_shape; image != ImageShape()) {
        parameters["image_shape"] = {image.height, image.width, image.channels};
    }
    return parameters;
}

Json parameter_of(const std::vector<ConvLayer>& layers) {
    Json list = Json::array();
    for (const auto& [maps, size, stride] : layers) list.push_back({maps, size, stride});
    return list;
}

}  // namespace mercer::cli
