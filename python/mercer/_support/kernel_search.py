"""The search for a kernel's parameters where it runs in Python: for a stored matrix, or by the user's optimizer."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.optimize
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from mercer._support import checks

Theta = NDArray[np.float64]
Likelihood = Callable[[Theta, bool], tuple[float, Theta]]
"""The log-likelihood at theta, and if asked its gradient. It raises LinAlgError where there is none."""
Optimizer = Callable[[Callable[..., Any], Theta, Theta], tuple[Theta, float]]


@dataclasses.dataclass(frozen=True)
class SearchSpace:
    """The logarithms of the free parameters, with a row of bounds and a name for each."""

    theta: Theta
    bounds: Theta
    names: Sequence[str]

    def with_noise(self, targets: Theta) -> SearchSpace:
        """That of `learn_noise` comes last, with the start and bounds that the C++ side gives it."""
        start, *bounds = np.log((np.mean(targets**2) or 1) * np.array([0.1, 1e-8, 1e3]))
        return SearchSpace(np.append(self.theta, start), np.vstack([self.bounds, bounds]), [*self.names, "the noise"])


def maximise(likelihood: Likelihood, space: SearchSpace, estimator: Any) -> Theta:
    """By the estimator's `optimizer` if that is a callable, and else by L-BFGS-B, with its restarts."""
    if len(space.theta) == 0:
        return space.theta

    def objective(theta: Theta, eval_gradient: bool = True) -> Any:
        try:
            value, gradient = likelihood(np.asarray(theta, np.float64), eval_gradient)
        except np.linalg.LinAlgError:
            value, gradient = -np.inf, np.zeros(len(theta))
        return (-value, -gradient) if eval_gradient else -value

    starts = [space.theta]
    if restarts := checks.integer("n_restarts_optimizer", estimator.n_restarts_optimizer, minimum=0):
        if not np.isfinite(space.bounds).all():
            raise ValueError("n_restarts_optimizer requires that all bounds are finite and positive")
        random = check_random_state(estimator.random_state)
        starts += [random.uniform(*space.bounds.T) for _ in range(restarts)]
    for (lower, upper), name in zip(space.bounds, space.names, strict=True):
        if not lower <= upper:
            raise checks.ParameterError(f"the bounds of {name} must be a positive pair (lower, upper)")
    if callable(estimator.optimizer):
        found = [_checked(estimator.optimizer(objective, start, space.bounds), len(start)) for start in starts]
        theta = min(found, key=lambda pair: pair[1])[0]
    else:
        runs = [scipy.optimize.minimize(objective, x, method="L-BFGS-B", jac=True, bounds=space.bounds) for x in starts]
        best = min(runs, key=lambda run: run.fun)
        theta = best.x
        if not best.success:
            message = "the search for the kernel's parameters stopped short of a maximum: narrow their bounds"
            checks.warn(message, ConvergenceWarning)
    _warn_at_bounds(theta, space)
    return theta


def _checked(result: Any, count: int) -> tuple[Theta, float]:
    if not isinstance(result, Sequence) or len(result) != 2 or np.size(result[0]) != count:
        raise ValueError(f"the optimizer must return a theta of {count} values and its objective, not {result!r}")
    return np.ravel(result[0]).astype(np.float64), float(result[1])


def _warn_at_bounds(theta: Theta, space: SearchSpace) -> None:
    """A scale that grows to its bound is left alone: that is how a feature is found not to matter."""
    for value, (lower, upper), name in zip(theta, space.bounds, space.names, strict=True):
        if lower < upper and (value < lower + 1e-4 or (value > upper - 1e-4 and "scale" not in name)):
            message = f"{name} ended at its bound, {np.exp(value):.3g}: scale the data, or widen the bounds"
            checks.warn(message, ConvergenceWarning)
