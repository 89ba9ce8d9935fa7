"""Kernel functions k(x, y), for the ``kernel`` parameter of every function and estimator.

Below, r = |(x - y) / scale|. Kernels add and take a positive factor, and Gaussian and periodic ones also multiply:
``2 * Gaussian(50) + Gaussian(300) * Periodic(period=365.25)``.

A Gaussian process learns every factor, and the scales and periods of Gaussian, Matern and Periodic. Those three and
Scaled take ``fixed=("period",)`` to hold a parameter, and ``bounds={"scale": (0.1, 10)}`` to confine one.
"""

from __future__ import annotations

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from mercer import _checks, _core

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = [
    "Absdiff",
    "Epanechnikov",
    "Gaussian",
    "Kernel",
    "Linear",
    "Matern",
    "Periodic",
    "Polynomial",
    "Product",
    "Scaled",
    "Sentropic",
    "Sigmoid",
    "Sum",
    "Tophat",
]

# One number for all the features, or one for each. SupportsFloat admits the tensors of mercer.torch.
_PerFeature = SupportsFloat | Sequence[float] | NDArray[Any]


@dataclasses.dataclass(eq=False)
class Kernel(abc.ABC):
    """The base of Mercer's kernels, for type annotations and ``isinstance``. It is not meant to be subclassed.

    An estimator exposes its kernel's parameters to searches as ``kernel__scale``. They are checked on use.
    """

    __array_ufunc__ = None  # So that NumPy leaves `np.float64(2) * kernel` to us.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name. If `deep`, those of the kernels inside too, such as ``k1__scale``."""
        params = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        for name, value in list(params.items()):
            if deep and isinstance(value, Kernel):
                params |= {f"{name}__{inner}": item for inner, item in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Changes parameters in place, and returns the kernel."""
        for path in sorted(params, key=len):  # A kernel is replaced before its own parameters are set.
            if path not in (known := self.get_params()):
                raise ValueError(f"{type(self).__name__} has no parameter {path!r}; it has {list(known)}")
            owner, _, name = path.rpartition("__")
            setattr(known[owner] if owner else self, name, params[path])
        return self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        pairs = zip(self.get_params(deep=False).values(), other.get_params(deep=False).values(), strict=True)
        return all(np.array_equal(ours, theirs) for ours, theirs in pairs)

    def __add__(self, other: Kernel) -> Kernel:
        return Sum(self._copy(), other._copy()) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Kernel | SupportsFloat) -> Kernel:
        return Product(self._copy(), other._copy()) if isinstance(other, Kernel) else self.__rmul__(other)

    def __rmul__(self, factor: SupportsFloat) -> Kernel:
        return Scaled(factor, self._copy()) if isinstance(factor, SupportsFloat) else NotImplemented

    def _copy(self) -> Self:
        """Operands are copied, so that the halves of `k + k` can be set apart. Their values, tensors too, are not."""
        inner = {name: value._copy() for name, value in vars(self).items() if isinstance(value, Kernel)}
        return dataclasses.replace(self, **inner)

    @abc.abstractmethod
    def _to_core(self) -> _core.Kernel: ...


def _checked(name: str, kernel: object) -> _core.Kernel:
    """`kernel` for the C++ side, or an error that calls it `name`."""
    if not isinstance(kernel, Kernel):
        raise _checks.refusal(name, "an object from mercer.kernels, such as Gaussian(scale=1.0)", kernel)
    return kernel._to_core()


@dataclasses.dataclass(eq=False)
class _Learnable(Kernel):
    """A Gaussian process learns its factor, scale or period: unless `fixed` names it, and within its `bounds`."""

    fixed: Sequence[str] = dataclasses.field(default=(), kw_only=True, repr=False)
    bounds: Mapping[str, tuple[float, float]] | None = dataclasses.field(default=None, kw_only=True, repr=False)


@dataclasses.dataclass(eq=False)
class Gaussian(_Learnable):
    """exp(-r²/2), with one scale or one per feature. scikit-learn's gamma is 1 / (2 scale²)."""

    scale: _PerFeature = 1.0

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel.gaussian(_checks.per_feature("scale", self.scale))


@dataclasses.dataclass(eq=False)
class Matern(_Learnable):
    """e^-r, (1 + √3 r) e^(-√3 r) or (1 + √5 r + 5r²/3) e^(-√5 r), for nu = 0.5, 1.5 or 2.5."""

    scale: _PerFeature = 1.0
    nu: float = 1.5

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel.matern(_checks.per_feature("scale", self.scale), _checks.number("nu", self.nu))


@dataclasses.dataclass(eq=False)
class Periodic(_Learnable):
    """exp(-2 Σ sin²(π (x_k - y_k) / period_k) / scale_k²)."""

    scale: _PerFeature = 1.0
    period: _PerFeature = 1.0

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel.periodic(
            _checks.per_feature("scale", self.scale), _checks.per_feature("period", self.period)
        )


@dataclasses.dataclass(eq=False)
class Epanechnikov(Kernel):
    """max(0, 1 - r²). It is not positive definite."""

    scale: _PerFeature = 1.0

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel.epanechnikov(_checks.per_feature("scale", self.scale))


@dataclasses.dataclass(eq=False)
class Tophat(Kernel):
    """1 if r ≤ 1, else 0. It is not positive definite."""

    scale: _PerFeature = 1.0

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel.tophat(_checks.per_feature("scale", self.scale))


@dataclasses.dataclass(eq=False)
class Absdiff(Kernel):
    """exp(-√(Σ |x_k - y_k|) / (2 scale²))."""

    scale: float = 1.0

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel.absdiff(_checks.number("scale", self.scale))


@dataclasses.dataclass(eq=False)
class Sentropic(Kernel):
    """exp(-D / scale²) with D = Σ (x_k - y_k) ln(x_k / y_k), or with √D for D if `root`.

    For histograms: entries under 1e-6 count as 1e-6, and negative ones are an error. It may be indefinite.
    """

    scale: SupportsFloat = 1.0
    root: bool = False

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel.sentropic(_checks.number("scale", self.scale), _checks.boolean("root", self.root))


@dataclasses.dataclass(eq=False)
class Linear(Kernel):
    """x·y."""

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel.linear()


@dataclasses.dataclass(eq=False)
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


@dataclasses.dataclass(eq=False)
class Sigmoid(Kernel):
    """tanh(gamma x·y + coef0). It is not positive definite."""

    gamma: float = 1.0
    coef0: float = 0.0

    def _to_core(self) -> _core.Kernel:
        return _core.Kernel.sigmoid(_checks.number("gamma", self.gamma), _checks.number("coef0", self.coef0))


@dataclasses.dataclass(eq=False)
class Sum(Kernel):
    """What ``k1 + k2`` gives."""

    k1: Kernel
    k2: Kernel

    def _to_core(self) -> _core.Kernel:
        return _checked("k1", self.k1) + _checked("k2", self.k2)


@dataclasses.dataclass(eq=False)
class Product(Kernel):
    """What ``k1 * k2`` gives. Both must be made of Gaussian and periodic kernels."""

    k1: Kernel
    k2: Kernel

    def _to_core(self) -> _core.Kernel:
        return _checked("k1", self.k1) * _checked("k2", self.k2)


@dataclasses.dataclass(eq=False)
class Scaled(_Learnable):
    """What ``factor * kernel`` gives. The factor must be positive."""

    factor: SupportsFloat
    kernel: Kernel

    def _to_core(self) -> _core.Kernel:
        return _checks.number("factor", self.factor) * _checked("kernel", self.kernel)
