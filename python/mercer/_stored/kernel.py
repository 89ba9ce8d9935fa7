"""A kernel outside Mercer's algebra, and the training input that it is evaluated against."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import assert_all_finite

from mercer import _core
from mercer._resources import byte_budget
from mercer._support import checks, validation
from mercer._support.arrays import Array, densify, on_host
from mercer._support.callable_kernels import is_precomputed, kernel_values
from mercer._support.covariance import Covariance, Inexpressible, is_scikit_learns
from mercer._support.distributed import require_plain_fit
from mercer._support.parameters import plain

Values = NDArray[np.float64]

_VALUES_IN_A_BLOCK = 2**22


def needs_matrix(kernel: Any, X: Array) -> bool:
    """Whether the kernel is one that the C++ side cannot evaluate on these rows."""
    if not is_scikit_learns(kernel):
        return is_precomputed(kernel) or (callable(kernel) and not isinstance(kernel, type))
    shape = X.shape if hasattr(X, "shape") else np.asarray(X, dtype=object).shape
    try:
        Covariance(kernel, shape[1] if len(shape) == 2 else 1)
    except Inexpressible:
        return True
    return False


def checked_inputs(estimator: Any, X: Array, *, reset: bool, takes_objects: bool) -> NDArray[Any]:
    """A copy on the host: of finite rows in float64, or else of any sequence."""
    X = on_host("X", X)
    if not takes_objects:
        rows = np.array(validation.features(estimator, X, reset=reset).source, np.float64)
        assert_all_finite(rows, input_name="X")
        return rows
    if reset:  # Objects have no features.
        for name in ("n_features_in_", "feature_names_in_"):
            vars(estimator).pop(name, None)
    if scipy.sparse.issparse(X):
        return densify(X, byte_budget(estimator.max_memory))
    try:
        objects = np.array(X)
    except ValueError:  # They differ in length.
        objects = np.fromiter(X, object, len(X))
    if objects.ndim == 0 or len(objects) == 0:
        raise ValueError(f"X must be a sequence with at least one item, not {X!r}")
    return objects


@dataclasses.dataclass(frozen=True, eq=False)
class StoredKernel:
    function: Any
    """One of scikit-learn's kernel objects, a callable on two sets of rows, or "precomputed"."""
    inputs: NDArray[Any]
    takes_objects: bool = False
    columns: Any = dataclasses.field(default_factory=lambda: slice(None))
    """Those of a precomputed matrix that stand for `inputs`."""

    @classmethod
    def of(cls, estimator: Any, X: Array, *, reset: bool) -> StoredKernel:
        """The estimator's own kernel."""
        kernel = clone(estimator.kernel) if is_scikit_learns(estimator.kernel) else estimator.kernel
        takes_objects = not getattr(kernel, "requires_vector_input", is_precomputed(kernel))
        return cls(kernel, checked_inputs(estimator, X, reset=reset, takes_objects=takes_objects), takes_objects)

    def check_fit(self, estimator: Any, matrices: int) -> None:
        """Refuses bad parameters, and a fit that has no room for so many matrices."""
        what = f"the kernel {estimator.kernel!r}, whose matrix is stored,"
        require_plain_fit(what)
        estimator._resources()
        _core.complete_parameters(estimator._kind, plain(estimator._parameters()))
        if estimator.solver == "cg":
            raise checks.ParameterError(f'{what} takes solver="auto" or "cholesky", not "cg"')
        if is_precomputed(self.function) and self.inputs.shape[1] != len(self.inputs):
            raise ValueError(f"a precomputed kernel matrix must be square, but X has shape {self.inputs.shape}")
        needed = matrices * 8 * len(self.inputs) ** 2
        if needed > (limit := byte_budget(estimator.max_memory) or _core.available_host_memory()):
            raise MemoryError(
                f"{what} needs {needed:,} bytes for {len(self.inputs):,} rows, where {limit:,} are allowed: write it "
                "with mercer.kernels, take fewer rows, or raise max_memory"
            )

    def new_inputs(self, estimator: Any, X: Array) -> NDArray[Any]:
        return checked_inputs(estimator, X, reset=False, takes_objects=self.takes_objects)

    def subset(self, rows: NDArray[np.intp]) -> StoredKernel:
        return dataclasses.replace(self, inputs=self.inputs[rows], columns=rows)

    # Its parameters, as logarithms.

    @property
    def theta(self) -> Values:
        return np.asarray(self.function.theta if is_scikit_learns(self.function) else [], np.float64)

    @property
    def bounds(self) -> Values:
        return np.reshape(self.function.bounds if len(self.theta) else [], (-1, 2))

    @property
    def names(self) -> list[str]:
        free = [one for one in getattr(self.function, "hyperparameters", []) if not one.fixed]
        return [one.name for one in free for _ in range(one.n_elements)]

    def at(self, theta: Values) -> StoredKernel:
        return dataclasses.replace(self, function=self.function.clone_with_theta(theta)) if len(theta) else self

    # Its values. Each is a new array.

    def cross(self, others: NDArray[Any]) -> Values:
        """k(others, inputs), in which a WhiteKernel has no part."""
        if is_precomputed(self.function):
            return np.array(others[:, self.columns])
        return _checked(self.function(others, self.inputs), len(others), len(self.inputs))

    def gram(self, *, white: bool = True) -> Values:
        """k(inputs, inputs), with any WhiteKernel if `white`."""
        if not (white and is_scikit_learns(self.function)):
            return _symmetric(self.cross(self.inputs))
        return _symmetric(_checked(self.function(self.inputs), len(self.inputs), len(self.inputs)))

    def gram_and_derivatives(self, wanted: bool) -> tuple[Values, Values]:
        """The derivatives by theta lie along a last dimension, which is empty unless they are wanted."""
        n, count = len(self.inputs), len(self.theta)
        if not (wanted and count):
            return self.gram(), np.empty((n, n, 0))
        values, derivatives = self.function(self.inputs, eval_gradient=True)
        if np.shape(derivatives) != (n, n, count):
            raise ValueError(f"the kernel's gradient has shape {np.shape(derivatives)}, and must have {(n, n, count)}")
        return _checked(values, n, n), derivatives

    def among(self, others: NDArray[Any]) -> StoredKernel:
        """The same kernel on other inputs."""
        if is_precomputed(self.function):
            raise ValueError(
                "a precomputed kernel has no values among new rows, which deviations, probabilities, draws and updates "
                "need: give a callable kernel, which may look its values up by row numbers"
            )
        return dataclasses.replace(self, inputs=others)

    def diagonal(self, *, white: bool = True) -> Values:
        if white and is_scikit_learns(self.function):
            return np.array(self.function.diag(self.inputs), np.float64)
        step = 16
        blocks = (self.among(self.inputs[first : first + step]) for first in range(0, len(self.inputs), step))
        return np.concatenate([np.diag(block.gram(white=False)) for block in blocks])

    def in_blocks(self, others: NDArray[Any], answer: Callable[[NDArray[Any]], Values]) -> Values:
        """`answer` for a few rows at a time, so that their kernel values take little memory."""
        step = max(_VALUES_IN_A_BLOCK // len(self.inputs), 1)
        return np.concatenate([answer(others[first : first + step]) for first in range(0, len(others), step)])

    def product(self, others: NDArray[Any], weights: Values) -> Values:
        return self.in_blocks(others, lambda block: self.cross(block) @ weights)


def _checked(values: Array, *shape: int) -> Values:
    matrix = np.array(kernel_values(on_host("the kernel's result", values), shape).source, np.float64)
    if not np.isfinite(matrix).all():
        raise ValueError("the kernel's result contains NaN or infinity")
    return matrix


def _symmetric(matrix: Values) -> Values:
    """A factorisation reads one triangle, so it would hide this slip."""
    if np.abs(matrix - matrix.T).max() > 1e-4 * np.abs(matrix).max():
        raise ValueError("the kernel matrix of the training rows is not symmetric")
    return matrix


@dataclasses.dataclass(frozen=True, eq=False)
class StoredModel:
    """It stands in for a `_core.Model`, under the same names."""

    kernel: StoredKernel

    device = "cpu"
    solver = "cholesky"

    @property
    def points(self) -> NDArray[Any]:
        return self.kernel.inputs


def per_item(name: str, value: object, count: int, items: str) -> Values:
    """One number or `count` of them, as `count`."""
    values = checks.per_feature(name, on_host(name, value))
    if len(values) not in (1, count):
        raise ValueError(f"{name} has {len(values)} values, but must have one, or one for each of the {count} {items}")
    if not all(0 <= one < np.inf for one in values):
        raise checks.refusal(name, "finite and not negative", value)
    return np.full(count, values, np.float64)


def relative_residual(difference: Values, sides: Values) -> float:
    """Of the worst column."""
    return float(np.max(np.linalg.norm(difference, axis=0) / np.maximum(np.linalg.norm(sides, axis=0), 1e-300)))
