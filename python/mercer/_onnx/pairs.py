"""A kernel's values between a block of rows and a block of points, in float64."""

import dataclasses
import functools
import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mercer._onnx import profiles
from mercer._onnx.graph import Tensor

SMALLEST_BIN = 1e-6  # Of the sentropic kernel.
_FEW_FEATURES = 4  # Up to here, differences are about as fast as a matrix product.
_OF_DOT_PRODUCTS = ("linear", "polynomial", "sigmoid")

Factor = tuple[str, dict[str, Any]]
"""A kernel's name and arguments."""

Terms = list[tuple[float, list[Factor]]]
"""The kernel is a sum of products, each with a coefficient."""


@dataclasses.dataclass(frozen=True)
class Pairs:
    """A kernel, and the points on one side of it.

    Squared distances come from |x|² + |y|² - 2 x·y about the points' mean, which errs by the rounding of the largest
    |y|², only for a smooth profile and if that error is under `allowed_error`. Otherwise they come from differences.
    """

    terms: Terms
    points: NDArray[Any]
    allowed_error: float

    def values(self, x: Tensor, y: Tensor) -> Tensor:
        """Of shape (rows of x, rows of y)."""
        products = []
        for coefficient, factors in self.terms:
            product = functools.reduce(operator.mul, [self._value(*factor, x, y) for factor in factors])
            products.append(product if coefficient == 1 else product * coefficient)
        total: Tensor = functools.reduce(operator.add, products)
        return total

    def logarithms(self, x: Tensor, y: Tensor) -> Tensor:
        """Of a single radial kernel."""
        [(_, [factor])] = self.terms
        return profiles.logarithm(*factor, self._squares(*factor, x, y))

    def numbers_per_pair(self) -> int:
        """In the largest tensor that `values` makes."""
        factors = [factor for _, factors in self.terms for factor in factors]
        is_light = all(
            name in (*_OF_DOT_PRODUCTS, "constant") or self._by_products(name, args) for name, args in factors
        )
        return 1 if is_light else int(self.points.shape[1])

    def _value(self, name: str, arguments: dict[str, Any], x: Tensor, y: Tensor) -> Tensor:
        match name:
            case "constant":
                return x.filled(1).dot(y.filled(1), transposed=True)
            case "linear":
                return x.dot(y, transposed=True)
            case "polynomial" | "sigmoid":
                inner: Tensor = x.dot(y, transposed=True) * arguments["gamma"] + arguments["coef0"]
                return inner.op("Tanh") if name == "sigmoid" else inner.op("Pow", arguments["degree"])
            case "laplacian":
                exponent = (_differences(x, y) / _by_feature(arguments["scale"])).reduce("L1", 0)
            case "absdiff":
                exponent = _differences(x, y).reduce("L1", 0).op("Sqrt") / (2 * arguments["scale"] ** 2)
            case "chi2":
                difference, total = _differences(x, y), _differences(x, -y).op("Max", np.finfo(float).tiny)
                exponent = (difference * difference / total).reduce("Sum", 0) * arguments["gamma"]
            case "sentropic":
                x, y = x.op("Max", SMALLEST_BIN), y.op("Max", SMALLEST_BIN)
                divergence = (_differences(x, y) * _differences(x.op("Log"), y.op("Log"))).reduce("L1", 0)
                exponent = (divergence.op("Sqrt") if arguments["root"] else divergence) / arguments["scale"] ** 2
            case _:
                return profiles.value(name, arguments, self._squares(name, arguments, x, y))
        return (-exponent).op("Exp")

    def _squares(self, name: str, arguments: dict[str, Any], x: Tensor, y: Tensor) -> Tensor:
        scale = np.broadcast_to(arguments.get("scale", 1), self.points.shape[1])
        centre = self._centre
        if name == "periodic":  # It is a Gaussian between places on a circle for each feature.
            x, y = (_on_circles(side, arguments["period"]) for side in (x, y))
            scale, centre = np.tile(scale, 2), np.zeros(1)
        if not self._by_products(name, arguments):
            return (_differences(x, y) / _by_feature(scale)).reduce("SumSquare", 0)
        x, y = (x - centre) / scale, (y - centre) / scale
        norms = x.reduce("SumSquare", 1, keep=True) + y.reduce("SumSquare", 1)
        return x.op("Gemm", y, norms, alpha=-2.0, transB=1).op("Max", 0)

    def _by_products(self, name: str, arguments: dict[str, Any]) -> bool:
        if self.points.shape[1] <= _FEW_FEATURES or not profiles.is_smooth(name, arguments):
            return False
        radii = np.ones(self.points.shape[1]) if name == "periodic" else self._radii
        return bool(np.sum((radii / arguments["scale"]) ** 2) * np.finfo(float).eps <= self.allowed_error)

    @functools.cached_property
    def _centre(self) -> NDArray[np.float64]:
        return np.asarray(self.points.mean(axis=0, dtype=np.float64))

    @functools.cached_property
    def _radii(self) -> NDArray[np.float64]:
        return np.asarray(np.maximum(self.points.max(axis=0) - self._centre, self._centre - self.points.min(axis=0)))


def _differences(x: Tensor, y: Tensor) -> Tensor:
    """Of shape (features, rows of x, rows of y), so that the innermost loop is long."""
    return x.op("Transpose").new_axis(2) - y.op("Transpose").new_axis(1)


def _by_feature(values: Any) -> NDArray[np.float64]:
    return np.reshape(values, (-1, 1, 1))


def _on_circles(x: Tensor, period: Any) -> Tensor:
    """The remainder is exact, so the phase is as good far from the origin as near it."""
    angle: Tensor = x.op("Mod", period, fmod=1) * (2 * math.pi / np.asarray(period))
    return angle.op("Concat", angle + math.pi / 2, axis=1).op("Sin")
