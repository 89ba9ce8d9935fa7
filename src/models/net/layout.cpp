#include "models/net/layout.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/checks.hpp"
#include "core/numeric.hpp"

namespace mercer {
namespace {

constexpr Index most_layers = 1000;
/// A class's index is held as a float32.
constexpr Index most_units = Index{1} << 24;
/// The back ends count within a row by `int`.
constexpr Index most_values = Index{1} << 30;
constexpr Index most_weights = Index{1} << 34;

void require_units(const char* name, Index count) {
    require(count >= 1 && count <= most_units, "{} must be from 1 to {}, not {}", name, most_units, count);
}

void require_values(double count) {
    require(count <= most_values, "a layer would hold {:.15g} values for each row, and the limit is {}", count,
            most_values);
}

/// How many places each filter visits along one side: the fewest with which the last layer sees all the pixels.
std::vector<int> places_along(Index pixels, const std::vector<ConvLayer>& layers) {
    Index places = pixels;
    for (const ConvLayer& layer : layers) places = divide_up(std::max<Index>(places - layer.size, 0), layer.stride) + 1;
    std::vector<int> all;
    for (const ConvLayer& layer : std::views::reverse(layers)) {
        all.insert(all.begin(), static_cast<int>(places));
        places = (places - 1) * layer.stride + layer.size;
        require(places <= most_values / 2, "the convolutions would pad the image to a side of {} pixels", places);
    }
    return all;
}

}  // namespace

NetLayout::NetLayout(NetShape shape) : shape_(std::move(shape)) {
    require(shape_.features >= 1, "a network needs at least one feature, not {}", shape_.features);
    require_values(static_cast<double>(shape_.features));
    const Index depth = std::ssize(shape_.convolutions) + std::ssize(shape_.hidden);
    require(depth <= most_layers, "the network has {} hidden layers, and the limit is {}", depth, most_layers);
    if (!shape_.convolutions.empty()) add_convolutions();
    const auto add_dense = [&](const char* name, Index units) {
        require_units(name, units);
        layers_.push_back({layers_.empty() ? shape_.features : layers_.back().width(), units});
    };
    for (const Index units : shape_.hidden) add_dense("each of hidden_layer_sizes", units);
    add_dense("the number of outputs", shape_.outputs);

    Index at = 0;
    for (LayerPlan& layer : layers_) {
        layer.weights_at = std::exchange(at, at + layer.inputs * layer.outputs);
        require(at <= most_weights, "the network has {} weights or more, and the limit is {}", at, most_weights);
    }
    for (LayerPlan& layer : layers_) layer.biases_at = std::exchange(at, at + layer.outputs);
}

void NetLayout::add_convolutions() {
    for (const ConvLayer& layer : shape_.convolutions) {
        require_units("a convolution's maps", layer.maps);
        require_units("a convolution's size", layer.size);
        require_units("a convolution's stride", layer.stride);
    }
    ImageShape image = image_shape_for(shape_.image, shape_.features);
    const std::vector<int> lines = places_along(image.height, shape_.convolutions);
    const std::vector<int> columns = places_along(image.width, shape_.convolutions);
    for (std::size_t l = 0; l < lines.size(); ++l) {
        const auto [maps, size, stride] = shape_.convolutions[l];
        const double inputs = static_cast<double>(size * size) * static_cast<double>(image.channels);
        require_values(std::max(inputs, static_cast<double>(maps)) * lines[l] * columns[l]);
        layers_.push_back(
            {size * size * image.channels, maps,
             Windows{static_cast<int>(image.height), static_cast<int>(image.width), static_cast<int>(image.channels),
                     static_cast<int>(size), static_cast<int>(stride), lines[l], columns[l]}});
        image = {lines[l], columns[l], maps};
    }
}

Index NetLayout::values_per_row() const {
    Index values = 0;
    for (const LayerPlan& layer : layers_)
        values += layer.width() + (layer.windows ? layer.places() * layer.inputs : 0);
    return values;
}

double NetLayout::operations_per_row() const {
    double operations = 0;
    for (const LayerPlan& layer : layers_) operations += static_cast<double>(layer.width() * layer.inputs);
    return operations;
}

Matrix NetLayout::initial_weights(DType dtype, double deviation, NumpyRandom& random) const {
    Matrix weights(dtype, 1, size());
    with_type(dtype, [&]<class T>(T) {
        T* const all = elements<T>(weights.mutable_view());
        for (const LayerPlan& layer : layers_) {
            const double gain = shape_.activation == Activation::logistic ? 2 : 6;
            const double bound = std::sqrt(gain / static_cast<double>(layer.inputs + layer.outputs));
            const auto draw = [&] {
                return static_cast<T>(deviation > 0 ? deviation * random.normal()
                                                    : -bound + 2 * bound * random.uniform());
            };
            std::generate_n(all + layer.weights_at, layer.inputs * layer.outputs, draw);
            std::generate_n(all + layer.biases_at, layer.outputs, draw);
        }
    });
    return weights;
}

ImageShape image_shape_for(const ImageShape& given, Index features) {
    if (given == ImageShape()) {
        const Index side = std::llround(std::sqrt(features));
        return side * side == features ? ImageShape{side, side} : ImageShape{1, features};
    }
    const auto [height, width, channels] = given;
    require(std::min({height, width, channels}) >= 1 && features % height == 0 && features / height % width == 0 &&
                features / height / width == channels,
            "image_shape is {} × {} × {}, but X has {} features", height, width, channels, features);
    return given;
}

}  // namespace mercer
