"""Kernel functions k(x, y), for the ``kernel`` parameter of every function and estimator."""

from __future__ import annotations

import abc
import dataclasses
from typing import TYPE_CHECKING, Any

from mercer import _checks, _core

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["Gaussian", "Kernel", "Linear", "Polynomial", "Sigmoid"]


@dataclasses.dataclass
class Kernel(abc.ABC):
    """The base of Mercer's kernels, for type annotations and ``isinstance``. It is not meant to be subclassed.

    An estimator exposes its kernel's parameters to searches as ``kernel__scale``. They are checked on use.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Changes parameters in place, and returns the kernel."""
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise ValueError(f"{type(self).__name__} has no parameter {name!r}; it has {list(known)}")
            setattr(self, name, value)
        return self

    @abc.abstractmethod
    def _to_core(self) -> _core.Kernel: ...


@dataclasses.dataclass
class Gaussian(Kernel):
    """exp(-|x - y|² / (2 scale²)). scikit-learn's gamma is 1 / (2 scale²)."""

    scale: float = 1.0

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel.gaussian(_checks.number("scale", self.scale))


@dataclasses.dataclass
class Linear(Kernel):
    """x·y."""

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel.linear()


@dataclasses.dataclass
class Polynomial(Kernel):
    """(gamma x·y + coef0)^degree."""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 0.0

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel.polynomial(
            _checks.integer("degree", self.degree, minimum=0, maximum=_checks.INT32_MAX),
            _checks.number("gamma", self.gamma),
            _checks.number("coef0", self.coef0),
        )


@dataclasses.dataclass
class Sigmoid(Kernel):
    """tanh(gamma x·y + coef0). It is not positive definite."""

    gamma: float = 1.0
    coef0: float = 0.0

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel.sigmoid(_checks.number("gamma", self.gamma), _checks.number("coef0", self.coef0))
