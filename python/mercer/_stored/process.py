"""Gaussian process regression on a stored matrix: algorithm 2.1 and equation 5.9 of Rasmussen and Williams."""

from __future__ import annotations

import dataclasses

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from mercer._stored.kernel import StoredKernel, StoredModel, Values, relative_residual


@dataclasses.dataclass(frozen=True, eq=False)
class Regression:
    """The training data, and the covariance A = K + diag(alpha) + added_noise I."""

    kernel: StoredKernel
    y: Values
    alpha: Values
    normalize: bool
    added_noise: float | None = None
    """If it is a free parameter, the last of theta."""

    def at(self, theta: Values) -> Regression:
        if self.added_noise is None:
            return dataclasses.replace(self, kernel=self.kernel.at(theta))
        return dataclasses.replace(self, kernel=self.kernel.at(theta[:-1]), added_noise=float(np.exp(theta[-1])))

    def normalised(self) -> tuple[Values, Values, Values]:
        """The targets, and the offsets and scales that bring `y` back."""
        if not self.normalize:
            return self.y, np.zeros(self.y.shape[1]), np.ones(self.y.shape[1])
        means, deviations = self.y.mean(axis=0), self.y.std(axis=0)
        scales = np.where(deviations > 1e-15 * np.abs(means), deviations, 1)
        return (self.y - means) / scales, means, scales

    def likelihood(self, eval_gradient: bool) -> tuple[float, Values]:
        matrix, derivatives = self.kernel.gram_and_derivatives(eval_gradient)
        process = self._solved(_factor(matrix + np.diag(self.alpha + (self.added_noise or 0))))
        if not eval_gradient:
            return process.log_likelihood, np.empty(0)
        inverse = scipy.linalg.cho_solve((process.factor, True), np.eye(len(matrix)))
        rates = (process.weights @ process.weights.T - self.y.shape[1] * inverse) / 2  # By each entry of A.
        by_noise = [] if self.added_noise is None else [self.added_noise * np.trace(rates)]
        return process.log_likelihood, np.append(np.tensordot(rates, derivatives, 2), by_noise)

    def posterior(self) -> StoredProcess:
        return self._solved(_factor(self.kernel.gram() + np.diag(self.alpha + (self.added_noise or 0))))

    def _solved(self, factor: Values) -> StoredProcess:
        targets, offsets, scales = self.normalised()
        weights = scipy.linalg.cho_solve((factor, True), targets)
        return StoredProcess(self.kernel, self, factor, weights, targets, offsets, scales)


@dataclasses.dataclass(frozen=True, eq=False)
class StoredProcess(StoredModel):
    """Its answers have a last dimension for the targets."""

    regression: Regression
    factor: Values
    """L, where A = L Lᵀ."""
    weights: Values
    targets: Values
    offsets: Values
    scales: Values

    @property
    def log_likelihood(self) -> float:
        log_determinant = 2 * np.log(np.diag(self.factor)).sum()
        constant = self.targets.shape[1] * log_determinant + self.targets.size * np.log(2 * np.pi)
        return -float(np.vdot(self.targets, self.weights) + constant) / 2

    @property
    def noise(self) -> float:
        """With the mean variance of any WhiteKernel."""
        white = np.diag(self.kernel.gram()) - np.diag(self.kernel.gram(white=False))
        return float(white.mean()) + (self.regression.added_noise or 0)

    @property
    def residual(self) -> float:
        diagonal = self.regression.alpha[:, None] + (self.regression.added_noise or 0)
        product = self.kernel.gram() @ self.weights + diagonal * self.weights
        return relative_residual(self.targets - product, self.targets)

    def mean(self, inputs: NDArray[np.generic]) -> Values:
        return self.kernel.product(inputs, self.weights) * self.scales + self.offsets

    def deviation(self, inputs: NDArray[np.generic], include_noise: bool) -> Values:
        prior = self.kernel.among(inputs).diagonal(white=include_noise) + self._noise_if(include_noise)
        explained = self.kernel.in_blocks(inputs, lambda block: np.sum(self._whitened(block) ** 2, axis=0))
        return np.multiply.outer(np.sqrt(np.maximum(prior - explained, 0)), self.scales)

    def covariance(self, inputs: NDArray[np.generic], include_noise: bool) -> Values:
        """Of the normalised targets, which all share it."""
        prior = self.kernel.among(inputs).gram(white=include_noise)
        whitened = self._whitened(inputs)
        return prior + self._noise_if(include_noise) * np.eye(len(inputs)) - whitened.T @ whitened

    def extended(self, inputs: NDArray[np.generic], y: Values, alpha: Values) -> StoredProcess:
        """With more rows, which add a border to the factor."""
        old = self.regression
        corner = _factor(self.covariance(inputs, include_noise=True) + np.diag(alpha))
        border = self._whitened(inputs)
        factor = np.block([[self.factor, np.zeros_like(border)], [border.T, corner]])
        kernel = self.kernel.among(np.concatenate([self.points, inputs]))
        larger = dataclasses.replace(old, kernel=kernel, y=np.vstack([old.y, y]), alpha=np.append(old.alpha, alpha))
        return larger._solved(factor)

    def _noise_if(self, included: bool) -> float:
        return included * (self.regression.added_noise or 0)

    def _whitened(self, inputs: NDArray[np.generic]) -> Values:
        whitened: Values = scipy.linalg.solve_triangular(self.factor, self.kernel.cross(inputs).T, lower=True)
        return whitened


def _factor(matrix: Values) -> Values:
    try:
        return np.asarray(scipy.linalg.cholesky(matrix, lower=True, overwrite_a=True))
    except np.linalg.LinAlgError:
        raise np.linalg.LinAlgError(
            "the kernel matrix plus its diagonal is not positive definite; raise alpha, or set learn_noise"
        ) from None
