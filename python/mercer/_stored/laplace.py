"""Laplace's approximation on a stored matrix: algorithms 3.1, 3.2 and 5.1 of Rasmussen and Williams."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.special import expit, log_expit

from mercer import _core
from mercer._stored.kernel import StoredKernel, StoredModel, Values, relative_residual
from mercer._support.callable_kernels import is_precomputed

_MOST_HALVINGS = 30


@dataclasses.dataclass(frozen=True, eq=False)
class LatentProcess(StoredModel):
    """The posterior of one problem of two classes."""

    signs: Values
    """1 for the positive class, and otherwise -1."""
    mode: Values
    weights: Values
    """The mode is K times these."""
    factor: Values
    """L, where I + √W K √W = L Lᵀ, and W is the likelihood's curvature at the mode."""
    iterations: int
    converged: bool

    @property
    def residual(self) -> float:
        return relative_residual(self.signs * expit(-self.signs * self.mode) - self.weights, self.weights)

    @property
    def log_likelihood(self) -> float:
        return _log_posterior(self.signs, self.mode, self.weights) - float(np.log(np.diag(self.factor)).sum())

    def mean(self, inputs: NDArray[Any]) -> Values:
        return self.kernel.product(inputs, self.weights)

    def variance(self, inputs: NDArray[Any]) -> Values:
        prior = self.kernel.among(inputs).diagonal()
        return np.maximum(
            prior - self.kernel.in_blocks(inputs, lambda rows: self.explained(self.kernel.cross(rows))), 0
        )

    def probability(self, inputs: NDArray[Any]) -> Values:
        """Of the positive class."""
        return np.array(list(map(_core.mean_probability, self.mean(inputs), self.variance(inputs))))

    def explained(self, cross: Values) -> Values:
        """k (K + W⁻¹)⁻¹ kᵀ for each row k."""
        whitened = scipy.linalg.solve_triangular(self.factor, (cross * _root_curvature(self.mode)).T, lower=True)
        return np.asarray(np.sum(whitened**2, axis=0))


def find_mode(kernel: StoredKernel, signs: Values, tol: float, max_iter: int) -> LatentProcess:
    return _newton(kernel, kernel.gram(), signs, tol, max_iter)


def laplace_likelihood(kernel: StoredKernel, signs: Values, eval_gradient: bool) -> tuple[float, Values]:
    matrix, derivatives = kernel.gram_and_derivatives(eval_gradient)
    process = _newton(kernel, matrix, signs, 1e-5, 100)
    if not process.converged:
        raise np.linalg.LinAlgError("Newton's method found no mode; lower the kernel's factor")
    if not eval_gradient:
        return process.log_likelihood, np.empty(0)
    roots, weights = _root_curvature(process.mode), process.weights
    inverse = roots[:, None] * scipy.linalg.cho_solve((process.factor, True), np.diag(roots))  # (K + W⁻¹)⁻¹
    # The mode moves as (I + K W)⁻¹ (∂K/∂θ) a, and changes the determinant through W.
    by_mode = (np.diag(matrix) - process.explained(matrix)) * roots**2 * np.tanh(process.mode / 2) / 2
    adjoint = by_mode - inverse @ (matrix @ by_mode)
    rates = np.outer(weights / 2 + adjoint, weights) - inverse / 2
    return process.log_likelihood, np.tensordot(rates, derivatives, 2)


def _root_curvature(latent: Values) -> Values:
    return np.asarray(np.sqrt(expit(latent) * expit(-latent)))


def _log_posterior(signs: Values, latent: Values, weights: Values) -> float:
    return float(log_expit(signs * latent).sum() - weights @ latent / 2)


def _factor(matrix: Values, latent: Values) -> Values:
    roots = _root_curvature(latent)
    try:
        return np.asarray(scipy.linalg.cholesky(np.eye(len(roots)) + roots[:, None] * matrix * roots, lower=True))
    except np.linalg.LinAlgError:
        raise np.linalg.LinAlgError("the kernel matrix is not positive definite; choose a kernel that is") from None


def _newton(kernel: StoredKernel, matrix: Values, signs: Values, tol: float, max_iter: int) -> LatentProcess:
    """Each step solves (I + W K) δa = y - π - a, and is halved while it overshoots."""
    latent, weights, steps, converged = np.zeros(len(signs)), np.zeros(len(signs)), 0, False
    while not converged and steps < max_iter:
        roots, residual = _root_curvature(latent), signs * expit(-signs * latent) - weights
        step = residual - roots * scipy.linalg.cho_solve((_factor(matrix, latent), True), roots * (matrix @ residual))
        move, steps = matrix @ step, steps + 1
        converged = bool(np.abs(move).max() <= tol)
        floor = (1 + 1e-10) * _log_posterior(signs, latent, weights)
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            if _log_posterior(signs, latent + length * move, weights + length * step) >= floor:
                latent, weights = latent + length * move, weights + length * step
                break
        else:
            break
    return LatentProcess(kernel, signs, latent, weights, _factor(matrix, latent), steps, converged)


@dataclasses.dataclass(frozen=True, eq=False)
class StoredClassifier(StoredModel):
    classes: NDArray[np.int64]
    class_indices: NDArray[np.int64]
    multi_class: str
    problems: list[tuple[int | None, int]]
    """The negative and the positive class of each process. None stands for all the other classes."""
    processes: list[LatentProcess]

    def probabilities(self, inputs: NDArray[Any]) -> Values:
        positive = np.column_stack([process.probability(inputs) for process in self.processes])
        if len(self.classes) == 2:
            return np.hstack([1 - positive, positive])
        positive = np.maximum(positive, np.finfo(float).tiny)
        return np.asarray(positive / positive.sum(axis=1, keepdims=True))

    def labels(self, inputs: NDArray[Any]) -> NDArray[np.intp]:
        """Processes vote by the signs of their means. Probabilities break ties, as they do on the C++ side."""
        means = np.column_stack([process.mean(inputs) for process in self.processes])
        positive, negative = (
            np.array([self.classes == pair[side] for pair in self.problems], float) for side in (1, 0)
        )
        votes = (means > 0) @ positive + (means <= 0) @ negative
        leads = votes == votes.max(axis=1, keepdims=True)
        chances, tied = expit(means), leads.sum(axis=1) > 1
        if tied.any() and not is_precomputed(self.kernel.function):
            chances[tied] = np.column_stack([process.probability(inputs[tied]) for process in self.processes])
        return np.asarray(np.where(leads, chances @ (positive - negative), -np.inf).argmax(axis=1))
