"""Networks that begin with convolutions."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from mercer import _core
from mercer._mlp import NetClassifier
from mercer._support.arrays import Array, Input
from mercer._support.parameters import plain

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

    def _image_parameters(self, X: Array) -> dict[str, Any]:
        if self.image_shape is not None:
            return {}
        image = self._model.image if self.__sklearn_is_fitted__() else _image_of(X)
        if image and not self.__sklearn_is_fitted__() and image[0] <= _MOST_USUAL_CHANNELS < image[2]:
            fix = "pass them last, as np.moveaxis(X, 1, 3) does, or else give image_shape"
            raise ValueError(f"X has the shape {tuple(X.shape)}, which seems to have its channels first: {fix}")
        return {"image_shape": image}

    def _rows_to_fit(self, X: Array) -> Input:
        return super()._rows_to_fit(
            _as_rows(X, _core.complete_parameters(self._kind, plain({"image_shape": self.image_shape}))["image_shape"])
        )

    def _rows_to_predict(self, X: Array) -> Input:
        return super()._rows_to_predict(_as_rows(X, self._fitted().image))


def _image_of(X: Array) -> list[int] | None:
    """Height, width and channels, if X is a stack of images."""
    shape = getattr(X, "shape", ())
    return [*shape[1:], 1][:3] if len(shape) in (3, 4) else None


def _as_rows(X: Array, expected: list[int] | None) -> Array:
    image = _image_of(X)
    if image is None:
        return X
    if expected not in (None, image):
        raise ValueError(f"X has images of height, width and channels {image}, but the model takes {expected}")
    return X.reshape(X.shape[0], math.prod(image))
