"""A Gaussian process's kernel, Mercer's or scikit-learn's, as the C++ side learns it: terms and free parameters."""

from __future__ import annotations

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from mercer import _checks, _core, kernels

_ROLES = {"factor": 0, "scale": 1, "period": 2, "noise": 3, "alpha": 4, "gamma": 5}
# A kernel's learnable parameters, and their roles.
_LEARNT = {
    "factor": "factor",
    "value": "factor",
    "scale": "scale",
    "period": "period",
    "alpha": "alpha",
    "gamma": "gamma",
}
_DEFAULT_BOUNDS = (1e-5, 1e5)
_HIGHEST_POWER = 10
_TAKEN = (
    "RBF, Matern, RationalQuadratic, ExpSineSquared, DotProduct, ConstantKernel and WhiteKernel, with their sums, "
    "products and whole powers"
)


@dataclasses.dataclass
class Parameter:
    """One number to learn: `owner`'s attribute `name`, or one feature's entry in it."""

    owner: Any
    name: str
    role: str
    value: float
    bounds: tuple[float, float]
    feature: int = -1
    power: float = 1
    places: list[tuple[int, int]] = dataclasses.field(default_factory=list)

    def set(self, value: float) -> None:
        if self.feature < 0:
            setattr(self.owner, self.name, float(value))
            return
        values = np.array(getattr(self.owner, self.name), dtype=float)
        values[self.feature] = value
        setattr(self.owner, self.name, values)


@dataclasses.dataclass(frozen=True)
class _Term:
    """A factor times some kernels, each with the parameters that stand in it. With no kernel it is a constant."""

    factor: float = 1
    in_factor: tuple[Parameter, ...] = ()
    parts: tuple[tuple[kernels.Kernel, list[Parameter]], ...] = ()
    is_noise: bool = False

    def __mul__(self, other: _Term) -> _Term:
        if self.is_noise or other.is_noise:
            raise _checks.ParameterError("a WhiteKernel can be added to the kernel, but not multiplied")
        return _Term(self.factor * other.factor, self.in_factor + other.in_factor, self.parts + other.parts)

    def to_core(self) -> _core.Kernel:
        parts = [part._to_core() for part, _ in self.parts] or [kernels.Constant()._to_core()]
        product: _core.Kernel = functools.reduce(operator.mul, parts)
        return self.factor * product


class Covariance:
    """`kernel` is a copy of the object given, which `Parameter.set` changes. `parameters` are in the order of
    scikit-learn's theta."""

    def __init__(self, kernel: Any, features: int) -> None:
        self.parameters: list[Parameter] = []
        self._features = features
        if isinstance(kernel, kernels.Kernel):
            kernel._to_core()
            self.kernel: Any = kernel._copy()
            terms = self._own_terms(self.kernel)
        elif hasattr(kernel, "hyperparameters"):
            self.kernel = clone(kernel)
            terms = self._scikit_learn_terms(self.kernel)
        else:
            raise _checks.refusal("kernel", "None, or a kernel from mercer.kernels or from scikit-learn", kernel)

        noises = [term.factor for term in terms if term.is_noise]
        terms = [term for term in terms if not term.is_noise]
        if len(noises) > 1 or not terms:
            raise _checks.ParameterError(f"{kernel} must have at most one WhiteKernel, and something beside it")
        self.has_noise = bool(noises)
        self.noise = sum(noises, 0.0)
        self.core: _core.Kernel = functools.reduce(operator.add, [term.to_core() for term in terms])
        for index, term in enumerate(terms):
            for parameter in term.in_factor:
                parameter.places.append((index, 0))
            for part, (_, parameters) in enumerate(term.parts):
                for parameter in parameters:
                    parameter.places.append((index, part))

    def fields(self) -> list[_core.ParameterFields]:
        return [(_ROLES[p.role], p.value, *p.bounds, p.places, p.feature, p.power) for p in self.parameters]

    def set(self, values: Sequence[float]) -> None:
        for parameter, value in zip(self.parameters, values, strict=True):
            parameter.set(value)

    @staticmethod
    def noise_fields(noise: float) -> _core.ParameterFields:
        return (_ROLES["noise"], noise, noise, noise, [], -1, 1)

    def _free(self, owner: Any, name: str, role: str, bounds: Callable[[int, float], Any]) -> list[Parameter]:
        values = _checks.per_feature(name, getattr(owner, name))
        added = [
            Parameter(owner, name, role, value, _checked_bounds(name, bounds(k, value)), k if len(values) > 1 else -1)
            for k, value in enumerate(values)
            if math.isfinite(value)
        ]
        self.parameters += added
        return added

    def _own_terms(self, kernel: kernels.Kernel) -> list[_Term]:
        if isinstance(kernel, kernels.Sum):
            return self._own_terms(kernel.k1) + self._own_terms(kernel.k2)
        if isinstance(kernel, kernels.Product):
            return _products(self._own_terms(kernel.k1), self._own_terms(kernel.k2))
        if isinstance(kernel, kernels.Power):
            return _power(self._own_terms(kernel.kernel), kernel.exponent)
        free = self._own_parameters(kernel) if isinstance(kernel, kernels._Learnable) else []
        if isinstance(kernel, kernels.Scaled):
            return _products([_Term(float(kernel.factor), tuple(free))], self._own_terms(kernel.kernel))
        if isinstance(kernel, kernels.Constant):
            return [_Term(float(kernel.value), tuple(free))]
        return [_Term(parts=((kernel, free),))]

    def _own_parameters(self, kernel: kernels._Learnable) -> list[Parameter]:
        names = [name for name in _LEARNT if hasattr(kernel, name)]
        fixed = [kernel.fixed] if isinstance(kernel.fixed, str) else list(kernel.fixed)
        bounds = {} if kernel.bounds is None else kernel.bounds
        if not isinstance(bounds, Mapping):
            raise _checks.refusal("bounds", 'a dict such as {"scale": (0.1, 10)}', bounds)
        if unknown := [name for name in [*fixed, *bounds] if name not in names]:
            raise _checks.ParameterError(
                f"fixed and bounds of {type(kernel).__name__} take {names}, not {unknown[0]!r}"
            )

        def bounds_of(name: str, _: int, value: float) -> Any:
            return bounds.get(name, (_DEFAULT_BOUNDS[0] * min(value, 1), _DEFAULT_BOUNDS[1] * max(value, 1)))

        free = [
            self._free(kernel, name, _LEARNT[name], functools.partial(bounds_of, name))
            for name in names
            if name not in fixed
        ]
        return [parameter for group in free for parameter in group]

    def _scikit_learn_terms(self, kernel: Any) -> list[_Term]:
        from sklearn.gaussian_process import kernels as theirs

        def free(name: str, role: str) -> list[Parameter]:
            setting = getattr(kernel, "hyperparameter_" + name)
            return [] if setting.fixed else self._free(kernel, name, role, lambda k, _: setting.bounds[k])

        kind = type(kernel)
        part: kernels.Kernel
        if kind is theirs.Sum:
            return self._scikit_learn_terms(kernel.k1) + self._scikit_learn_terms(kernel.k2)
        if kind is theirs.Product:
            return _products(self._scikit_learn_terms(kernel.k1), self._scikit_learn_terms(kernel.k2))
        if kind is theirs.Exponentiation and kernel.exponent in range(1, _HIGHEST_POWER + 1):
            return _power(self._scikit_learn_terms(kernel.kernel), int(kernel.exponent))
        if kind is theirs.ConstantKernel:
            return [_Term(kernel.constant_value, tuple(free("constant_value", "factor")))]
        if kind is theirs.WhiteKernel:
            free("noise_level", "noise")
            return [_Term(kernel.noise_level, is_noise=True)]
        if kind is theirs.DotProduct:
            linear = _Term(parts=((kernels.Linear(), []),))
            offsets = free("sigma_0", "factor") if kernel.sigma_0 else []
            for parameter in offsets:
                parameter.power = 2
            return [linear, _Term(kernel.sigma_0**2, tuple(offsets))] if kernel.sigma_0 else [linear]
        if kind is theirs.ExpSineSquared:
            if self._features > 1:
                raise _checks.ParameterError(
                    f"{kernel} is not positive definite for {self._features} features: use mercer.kernels.Periodic"
                )
            part = kernels.Periodic(kernel.length_scale, kernel.periodicity)
            return [_Term(parts=((part, free("length_scale", "scale") + free("periodicity", "period")),))]
        if kind is theirs.RationalQuadratic:
            part = kernels.RationalQuadratic(kernel.length_scale, kernel.alpha)
            return [_Term(parts=((part, free("alpha", "alpha") + free("length_scale", "scale")),))]
        if kind in (theirs.RBF, theirs.Matern):
            nu = getattr(kernel, "nu", math.inf)
            part = kernels.Gaussian(kernel.length_scale) if nu == math.inf else kernels.Matern(kernel.length_scale, nu)
            return [_Term(parts=((part, free("length_scale", "scale")),))]
        raise _checks.ParameterError(f"{kind.__name__} is not supported as in {kernel}: Mercer takes {_TAKEN}")


def _products(left: list[_Term], right: list[_Term]) -> list[_Term]:
    return [one * other for one in left for other in right]


def _power(terms: list[_Term], exponent: int) -> list[_Term]:
    return functools.reduce(_products, [terms] * exponent, [_Term()])


def _checked_bounds(name: str, bounds: Any) -> tuple[float, float]:
    pair = _checks.per_feature(f"the bounds of {name}", bounds)
    if len(pair) != 2 or not 0 <= pair[0] <= pair[1] or pair[1] == 0:
        raise _checks.refusal(f"the bounds of {name}", "a positive pair (lower, upper)", bounds)
    return max(pair[0], 1e-100), pair[1]
