#pragma once

#include <cstdint>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer {

enum class Activation : std::uint8_t { identity, logistic, tanh, relu };

/// What turns the last layer's sums into answers.
enum class OutputLink : std::uint8_t { identity, exp, logistic, softmax };

/// A row holds an image line by line, with the channels of a pixel side by side.
struct ImageShape {
    Index height = 0;
    Index width = 0;
    Index channels = 1;

    bool operator==(const ImageShape&) const = default;
};

/// Each map has one filter of size × size pixels, which moves by `stride`.
struct ConvLayer {
    Index maps = 1;
    Index size = 5;
    Index stride = 2;

    bool operator==(const ConvLayer&) const = default;
};

/// Convolutions, then hidden dense layers, then the output layer.
struct NetShape {
    Index features = 0;
    /// Set if there are convolutions. Zeros pad it below and on the right until every filter ends on an edge.
    ImageShape image = {};
    std::vector<ConvLayer> convolutions = {};
    std::vector<Index> hidden = {};
    Index outputs = 0;
    Activation activation = Activation::relu;
    OutputLink link = OutputLink::identity;

    bool operator==(const NetShape&) const = default;
};

}  // namespace mercer
