"""Kernel functions k(x, y), for the ``kernel`` parameter of every function and estimator.

Below, r = |(x - y) / scale|. Kernels add, multiply, and take whole powers and positive numbers:
``2 * Matern(50) * Periodic(period=365.25) + Linear() ** 2 + 1``.

A Gaussian process learns the parameters of the kernels that take ``fixed`` and ``bounds``, but for Matérn's nu.
``fixed=("period",)`` holds a parameter, and ``bounds={"scale": (0.1, 10)}`` confines one.
"""

from __future__ import annotations

import abc
import copy
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mercer import _core
from mercer._support import checks, radial

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = [
    "Absdiff",
    "Chi2",
    "Constant",
    "Epanechnikov",
    "Gaussian",
    "Kernel",
    "Laplacian",
    "Linear",
    "Matern",
    "Periodic",
    "Polynomial",
    "Power",
    "Product",
    "Radial",
    "RationalQuadratic",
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

    @property
    def theta(self) -> NDArray[np.float64]:
        """The logarithms of the parameters that a Gaussian process learns, as `log_marginal_likelihood` takes them."""
        from mercer._support.covariance import Covariance

        return Covariance(self, features=0).space().theta

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        pairs = zip(self.get_params(deep=False).values(), other.get_params(deep=False).values(), strict=True)
        return all(np.array_equal(ours, theirs) for ours, theirs in pairs)

    def __add__(self, other: Kernel | SupportsFloat) -> Kernel:
        if isinstance(other, Kernel):
            return Sum(self._copy(), other._copy())
        return Sum(self._copy(), Constant(other)) if isinstance(other, SupportsFloat) else NotImplemented

    def __radd__(self, value: SupportsFloat) -> Kernel:
        if isinstance(value, int) and value == 0:  # Where sum() starts.
            return self._copy()
        return Sum(Constant(value), self._copy()) if isinstance(value, SupportsFloat) else NotImplemented

    def __pow__(self, exponent: int) -> Kernel:
        return Power(self._copy(), exponent)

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
        raise checks.refusal(name, "an object from mercer.kernels, such as Gaussian(scale=1.0)", kernel)
    return kernel._to_core()


def _named(name: str, *arguments: float | list[float]) -> _core.Kernel:
    return _core.Kernel.named(name, [values if isinstance(values, list) else [values] for values in arguments])


@dataclasses.dataclass(eq=False)
class _Learnable(Kernel):
    """A Gaussian process learns its parameters: unless `fixed` names them, and within their `bounds`."""

    fixed: Sequence[str] = dataclasses.field(default=(), kw_only=True, repr=False)
    bounds: Mapping[str, tuple[float, float]] | None = dataclasses.field(default=None, kw_only=True, repr=False)


@dataclasses.dataclass(eq=False)
class Gaussian(_Learnable):
    """exp(-r²/2), with one scale or one per feature. scikit-learn's gamma is 1 / (2 scale²)."""

    scale: _PerFeature = 1.0

    def _to_core(self) -> _core.Kernel:
        return _named("gaussian", checks.per_feature("scale", self.scale))


@dataclasses.dataclass(eq=False)
class Matern(_Learnable):
    """2^(1 - nu) z^nu K_nu(z) / Γ(nu) with z = √(2 nu) r, for any nu > 0. It is fastest for 0.5, 1.5 and 2.5."""

    scale: _PerFeature = 1.0
    nu: float = 1.5

    def _to_core(self) -> _core.Kernel:
        return _named("matern", checks.per_feature("scale", self.scale), checks.number("nu", self.nu))


@dataclasses.dataclass(eq=False)
class RationalQuadratic(_Learnable):
    """(1 + r² / (2 alpha))^-alpha."""

    scale: _PerFeature = 1.0
    alpha: SupportsFloat = 1.0

    def _to_core(self) -> _core.Kernel:
        alpha = checks.number("alpha", self.alpha)
        return _named("rational_quadratic", checks.per_feature("scale", self.scale), alpha)


@dataclasses.dataclass(eq=False)
class Radial(_Learnable):
    """function(r), for a function of NumPy arrays.

    Mercer makes a table of it, and refuses one that the table cannot follow to the promised accuracy. Pickles and
    model files hold the table, never the function.
    """

    function: Callable[[NDArray[np.float64]], ArrayLike]
    scale: _PerFeature = 1.0

    def _to_core(self) -> _core.Kernel:
        return radial.tabulated(self.function, checks.per_feature("scale", self.scale))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"function": radial.Table.of(self.function)}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return type(self)(**copy.deepcopy(self.get_params(deep=False), memo))


@dataclasses.dataclass(eq=False)
class Laplacian(_Learnable):
    """exp(-Σ |x_k - y_k| / scale_k). scikit-learn's gamma is 1 / scale."""

    scale: _PerFeature = 1.0

    def _to_core(self) -> _core.Kernel:
        return _named("laplacian", checks.per_feature("scale", self.scale))


@dataclasses.dataclass(eq=False)
class Chi2(_Learnable):
    """exp(-gamma Σ (x_k - y_k)² / (x_k + y_k)). For histograms: negative entries are an error."""

    gamma: SupportsFloat = 1.0

    def _to_core(self) -> _core.Kernel:
        return _named("chi2", checks.number("gamma", self.gamma))


@dataclasses.dataclass(eq=False)
class Constant(_Learnable):
    """The same positive value for every pair. ``kernel + 1.0`` adds one."""

    value: SupportsFloat = 1.0

    def _to_core(self) -> _core.Kernel:
        return _named("constant", checks.number("value", self.value))


@dataclasses.dataclass(eq=False)
class Periodic(_Learnable):
    """exp(-2 Σ sin²(π (x_k - y_k) / period_k) / scale_k²)."""

    scale: _PerFeature = 1.0
    period: _PerFeature = 1.0

    def _to_core(self) -> _core.Kernel:
        return _named("periodic", checks.per_feature("scale", self.scale), checks.per_feature("period", self.period))


@dataclasses.dataclass(eq=False)
class Epanechnikov(Kernel):
    """max(0, 1 - r²). It is not positive definite."""

    scale: _PerFeature = 1.0

    def _to_core(self) -> _core.Kernel:
        return _named("epanechnikov", checks.per_feature("scale", self.scale))


@dataclasses.dataclass(eq=False)
class Tophat(Kernel):
    """1 if r ≤ 1, else 0. It is not positive definite."""

    scale: _PerFeature = 1.0

    def _to_core(self) -> _core.Kernel:
        return _named("tophat", checks.per_feature("scale", self.scale))


@dataclasses.dataclass(eq=False)
class Absdiff(Kernel):
    """exp(-√(Σ |x_k - y_k|) / (2 scale²))."""

    scale: float = 1.0

    def _to_core(self) -> _core.Kernel:
        return _named("absdiff", checks.number("scale", self.scale))


@dataclasses.dataclass(eq=False)
class Sentropic(Kernel):
    """exp(-D / scale²) with D = Σ (x_k - y_k) ln(x_k / y_k), or with √D for D if `root`.

    For histograms: entries under 1e-6 count as 1e-6, and negative ones are an error. It may be indefinite.
    """

    scale: SupportsFloat = 1.0
    root: bool = False

    def _to_core(self) -> _core.Kernel:
        return _named("sentropic", checks.number("scale", self.scale), checks.boolean("root", self.root))


@dataclasses.dataclass(eq=False)
class Linear(Kernel):
    """x·y."""

    def _to_core(self) -> _core.Kernel:
        return _named("linear")


@dataclasses.dataclass(eq=False)
class Polynomial(Kernel):
    """(gamma x·y + coef0)^degree."""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 0.0

    def _to_core(self) -> _core.Kernel:
        return _named(
            "polynomial",
            checks.integer("degree", self.degree, minimum=0, maximum=checks.INT32_MAX),
            checks.number("gamma", self.gamma),
            checks.number("coef0", self.coef0),
        )


@dataclasses.dataclass(eq=False)
class Sigmoid(Kernel):
    """tanh(gamma x·y + coef0). It is not positive definite."""

    gamma: float = 1.0
    coef0: float = 0.0

    def _to_core(self) -> _core.Kernel:
        return _named("sigmoid", checks.number("gamma", self.gamma), checks.number("coef0", self.coef0))


@dataclasses.dataclass(eq=False)
class Sum(Kernel):
    """What ``k1 + k2`` gives."""

    k1: Kernel
    k2: Kernel

    def _to_core(self) -> _core.Kernel:
        return _checked("k1", self.k1) + _checked("k2", self.k2)


@dataclasses.dataclass(eq=False)
class Product(Kernel):
    """What ``k1 * k2`` gives."""

    k1: Kernel
    k2: Kernel

    def _to_core(self) -> _core.Kernel:
        return _checked("k1", self.k1) * _checked("k2", self.k2)


@dataclasses.dataclass(eq=False)
class Power(Kernel):
    """What ``kernel ** exponent`` gives. The exponent must be a whole number."""

    kernel: Kernel
    exponent: int

    def _to_core(self) -> _core.Kernel:
        exponent = checks.integer("exponent", self.exponent, minimum=0, maximum=checks.INT32_MAX)
        return _checked("kernel", self.kernel).pow(exponent)


@dataclasses.dataclass(eq=False)
class Scaled(_Learnable):
    """What ``factor * kernel`` gives. The factor must be positive."""

    factor: SupportsFloat
    kernel: Kernel

    def _to_core(self) -> _core.Kernel:
        return checks.number("factor", self.factor) * _checked("kernel", self.kernel)
