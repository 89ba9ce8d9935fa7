"""Networks that begin with convolutions."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mercer import _checks, _core
from mercer._arrays import Array, Input
from mercer._mlp import NetClassifier
from mercer._net_parameters import image_sizes, sizes

_MOST_USUAL_CHANNELS = 4


@dataclasses.dataclass(eq=False, repr=False)
class _ConvolutionsFirst:
    conv_layers: Sequence[Sequence[int]] = ((5, 5, 2), (50, 5, 2))


@dataclasses.dataclass(eq=False, repr=False)
class ConvNetClassifier(NetClassifier, _ConvolutionsFirst):
    """Strided convolutions, then dense layers. The default has the layers of Simard, Steinkraus and Platt (2003).

    X has a row for each image, or the shape (n, height, width) or (n, height, width, channels). Zeros pad each image
    below and on the right until every filter ends on an edge: by default, 28 × 28 becomes 29 × 29.

    Parameters
    ----------
    conv_layers : sequence of (maps, size, stride), default=((5, 5, 2), (50, 5, 2))
    loss, class_weight
        As in `MLPClassifier`.
    """

    _kind = "convnet"

    hidden_layer_sizes: Sequence[int] | int = (100,)
    activation: str = "relu"

    def _options(self, X: Array) -> _core.NetClassifierOptions:
        options = super()._options(X)
        layers = [sizes("conv_layers", layer) for layer in self.conv_layers] if np.iterable(self.conv_layers) else []
        if not layers or any(len(layer) != 3 for layer in layers):
            raise _checks.refusal("conv_layers", "one or more (maps, size, stride)", self.conv_layers)
        for layer in layers:
            options.add_conv_layer(layer)
        if self.image_shape is None and self.__sklearn_is_fitted__():
            options.set_image_shape(self._model.image_shape)
        elif self.image_shape is None and (image := _image_of(X)):
            if image[0] <= _MOST_USUAL_CHANNELS < image[2]:
                fix = "pass them last, as np.moveaxis(X, 1, 3) does, or else give image_shape"
                raise ValueError(f"X has the shape {tuple(X.shape)}, which seems to have its channels first: {fix}")
            options.set_image_shape(image)
        return options

    def _rows_to_fit(self, X: Array) -> Input:
        return super()._rows_to_fit(_as_rows(X, None if self.image_shape is None else image_sizes(self.image_shape)))

    def _rows_to_predict(self, X: Array) -> Input:
        return super()._rows_to_predict(_as_rows(X, self._fitted().image_shape))

    def _restore(self, extras: dict[str, Any]) -> None:
        super()._restore(extras)
        self.conv_layers = tuple(map(tuple, self._model.conv_layers))


def _image_of(X: Array) -> list[int] | None:
    """Height, width and channels, if X is a stack of images."""
    shape = getattr(X, "shape", ())
    return image_sizes(shape[1:]) if len(shape) in (3, 4) else None


def _as_rows(X: Array, expected: list[int] | None) -> Array:
    image = _image_of(X)
    if image is None:
        return X
    if expected not in (None, image):
        raise ValueError(f"X has images of height, width and channels {image}, but the model takes {expected}")
    return X.reshape(X.shape[0], math.prod(image))
