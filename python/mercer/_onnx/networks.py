"""A network's layers, in the precision of its weights."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mercer import _core
from mercer._onnx.graph import Tensor

_OPERATORS = {
    "identity": "Identity",
    "logistic": "Sigmoid",
    "tanh": "Tanh",
    "relu": "Relu",
    "exp": "Exp",
    "softmax": "Softmax",
}


def activated(name: str, sums: Tensor) -> Tensor:
    return sums.op(_OPERATORS[name])


def last_sums(model: _core.Model, x: Tensor) -> Tensor:
    """Those of the output layer, before its link. A convolution is a dense layer on the windows of its image (im2col),
    which unlike ONNX Runtime's Conv also runs in float64."""
    x = x.cast(model.dtype)
    windows = _windows(model.image, model.convolutions) if model.convolutions else []
    for place, (weights, biases) in enumerate(_core.net_layers(model)):
        x = activated(model.activation, x) if place else x
        if place >= len(windows):
            x = x.op("Gemm", weights, biases)
            continue
        padded = x if place else x.op("Concat", x.filled(0), axis=1)
        sums = padded.take(windows[place], axis=1).op("Flatten", axis=2).op("Gemm", weights, biases)
        x = sums.reshape(-1, len(windows[place]) * weights.shape[1])
    return x


def _windows(image: list[int], convolutions: list[list[int]]) -> list[NDArray[Any]]:
    """For each layer, where each window's values lie in a row. The place after the image's last holds its padding."""
    sides = np.array(image[:2])
    for _, size, stride in convolutions:
        sides = -(-np.maximum(sides - size, 0) // stride) + 1
    for _, size, stride in reversed(convolutions):
        sides = (sides - 1) * stride + size
    pixels = math.prod(image)
    padding = [(0, sides[0] - image[0]), (0, sides[1] - image[1]), (0, 0)]
    places = np.pad(np.arange(pixels).reshape(image), padding, constant_values=pixels)

    found = []
    for maps, size, stride in convolutions:
        windows = np.lib.stride_tricks.sliding_window_view(places, (size, size, places.shape[2]))[::stride, ::stride]
        lines, columns = windows.shape[:2]
        found.append(windows.reshape(lines * columns, -1))
        places = np.arange(lines * columns * maps).reshape(lines, columns, maps)
    return found
