"""A Gaussian process's kernel object, Mercer's or scikit-learn's, as the C++ side learns it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from mercer import _core, kernels
from mercer._support import checks
from mercer._support.kernel_search import SearchSpace

# A kernel's learnable attributes, in the order of theta.
_LEARNT = ("factor", "value", "scale", "period", "alpha", "gamma")
_HIGHEST_POWER = 10


class Inexpressible(checks.ParameterError):
    """One of scikit-learn's kernels that Mercer's algebra cannot express."""


def is_scikit_learns(kernel: object) -> bool:
    return hasattr(kernel, "hyperparameters")


class Covariance:
    """`kernel` is a copy of the object given, into which `set` writes the learnt values."""

    def __init__(self, kernel: Any, features: int) -> None:
        self._features = features
        self._attributes: list[tuple[Any, str]] = []  # Of each parameter, in the order of scikit-learn's theta.
        if isinstance(kernel, kernels.Kernel):
            kernel._to_core()
            self.kernel: Any = kernel._copy()
            self.core = self._from_mercer(self.kernel)
        elif is_scikit_learns(kernel):
            self.kernel = clone(kernel)
            self.core = self._from_scikit_learn(self.kernel)
        else:
            raise checks.refusal(
                "kernel", 'None, "precomputed", a callable, or a kernel of Mercer or scikit-learn', kernel
            )
        assert self.core.kernel is not None  # A sum has one WhiteKernel at most.
        self.signal = self.core.kernel
        self.count = len(self._attributes)

    def space(self) -> SearchSpace:
        names = [f"{name} of {type(owner).__name__}" for owner, name in self._attributes]
        return SearchSpace(np.log(self.core.values), np.log([self.core.lower, self.core.upper]).T, names)

    def set(self, values: Sequence[float]) -> None:
        for (owner, name), feature, value in zip(self._attributes, self.core.features, values, strict=True):
            if feature < 0:
                setattr(owner, name, float(value))
            else:
                setattr(owner, name, np.array(getattr(owner, name), dtype=float))
                getattr(owner, name)[feature] = value

    def _learn(
        self, core: _core.LearnableKernel, owner: Any, name: str, role: str, bounds: Any, power: int = 1
    ) -> None:
        """`bounds` is None, a pair, or a pair for each feature."""
        numbers = [] if bounds is None else checks.per_feature(f"the bounds of {name}", np.ravel(bounds))
        if len(numbers) % 2:
            raise checks.refusal(f"the bounds of {name}", "a positive pair (lower, upper)", bounds)
        before, values = len(core.features), checks.per_feature(name, getattr(owner, name))
        core.learn(
            role, f"{name} of {type(owner).__name__}", values, [*zip(numbers[::2], numbers[1::2], strict=True)], power
        )
        self._attributes += [(owner, name)] * (len(core.features) - before)

    def _from_mercer(self, kernel: kernels.Kernel) -> _core.LearnableKernel:
        match kernel:
            case kernels.Sum():
                return self._from_mercer(kernel.k1) + self._from_mercer(kernel.k2)
            case kernels.Product():
                return self._from_mercer(kernel.k1) * self._from_mercer(kernel.k2)
            case kernels.Power():
                return self._from_mercer(kernel.kernel).pow(kernel.exponent)
            case kernels.Scaled():
                return self._learning(kernel, kernels.Constant(kernel.factor)) * self._from_mercer(kernel.kernel)
            case kernels._Learnable():
                return self._learning(kernel, kernel)
        return _core.LearnableKernel(kernel._to_core())

    def _learning(self, owner: kernels._Learnable, kernel: kernels.Kernel) -> _core.LearnableKernel:
        """`kernel`, with what the `fixed` and `bounds` of `owner` leave free."""
        names = [name for name in _LEARNT if hasattr(owner, name)]
        fixed = [owner.fixed] if isinstance(owner.fixed, str) else list(owner.fixed)
        bounds = {} if owner.bounds is None else owner.bounds
        if not isinstance(bounds, Mapping):
            raise checks.refusal("bounds", 'a dict such as {"scale": (0.1, 10)}', bounds)
        if unknown := [name for name in [*fixed, *bounds] if name not in names]:
            raise checks.ParameterError(f"fixed and bounds of {type(owner).__name__} take {names}, not {unknown[0]!r}")
        core = _core.LearnableKernel(kernel._to_core())
        for name in names:
            if name not in fixed:
                self._learn(core, owner, name, "factor" if name == "value" else name, bounds.get(name))
        return core

    def _from_scikit_learn(self, kernel: Any) -> _core.LearnableKernel:
        from sklearn.gaussian_process import kernels as theirs

        def learning(part: kernels.Kernel | None, power: int = 1, **roles: str) -> _core.LearnableKernel:
            core = (
                _core.LearnableKernel(None, kernel.noise_level)
                if part is None
                else _core.LearnableKernel(part._to_core())
            )
            for name, role in roles.items():
                if not (setting := getattr(kernel, "hyperparameter_" + name)).fixed:
                    self._learn(core, kernel, name, role, setting.bounds, power)
            return core

        kind = type(kernel)
        if kind is theirs.Sum:
            return _combined(operator.add, self._from_scikit_learn(kernel.k1), self._from_scikit_learn(kernel.k2))
        if kind is theirs.Product:
            return _combined(operator.mul, self._from_scikit_learn(kernel.k1), self._from_scikit_learn(kernel.k2))
        if kind is theirs.Exponentiation and kernel.exponent in range(1, _HIGHEST_POWER + 1):
            return _combined(_core.LearnableKernel.pow, self._from_scikit_learn(kernel.kernel), int(kernel.exponent))
        if kind is theirs.ConstantKernel:
            return learning(kernels.Constant(kernel.constant_value), constant_value="factor")
        if kind is theirs.WhiteKernel and kernel is not self.kernel:  # Alone, it would leave no kernel.
            return learning(None, noise_level="noise")
        if kind is theirs.DotProduct:
            linear = learning(kernels.Linear())
            return (
                linear + learning(kernels.Constant(kernel.sigma_0**2), 2, sigma_0="factor")
                if kernel.sigma_0
                else linear
            )
        if kind is theirs.ExpSineSquared and self._features == 1:  # Periodic is a product over the features.
            return learning(
                kernels.Periodic(kernel.length_scale, kernel.periodicity), length_scale="scale", periodicity="period"
            )
        if kind is theirs.RationalQuadratic:
            return learning(
                kernels.RationalQuadratic(kernel.length_scale, kernel.alpha), alpha="alpha", length_scale="scale"
            )
        if kind in (theirs.RBF, theirs.Matern):
            nu = getattr(kernel, "nu", math.inf)
            part = kernels.Gaussian(kernel.length_scale) if nu == math.inf else kernels.Matern(kernel.length_scale, nu)
            return learning(part, length_scale="scale")
        raise Inexpressible(f"{kind.__name__} has no counterpart among Mercer's kernels")


def _combined(operation: Callable[..., _core.LearnableKernel], *operands: object) -> _core.LearnableKernel:
    """The algebra refuses a second or multiplied WhiteKernel, and a product of too many terms."""
    try:
        return operation(*operands)
    except ValueError as error:
        raise Inexpressible(str(error)) from None


def without_code(estimator: Any) -> dict[str, Any]:
    """A Gaussian process's parameters as the C++ side and a file hold them, with none of Python's objects."""
    kernel = estimator.kernel if isinstance(estimator.kernel, kernels.Kernel) else None
    return {"kernel": kernel, "optimizer": None if callable(estimator.optimizer) else estimator.optimizer}
