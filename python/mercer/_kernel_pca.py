"""Kernel principal component analysis, with scikit-learn's interface."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import pairwise_kernels

from mercer import _core
from mercer._estimator import Estimator
from mercer._support import validation
from mercer._support.arrays import Array, Input, adopt, borrow, on_host
from mercer._support.callable_kernels import refusal_to_save
from mercer._support.distributed import Comm, require_alone
from mercer._support.parameters import scale_gamma
from mercer.kernels import Kernel

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclasses.dataclass(eq=False, repr=False)
class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Kernel PCA, and a drop-in for ``sklearn.decomposition.KernelPCA`` that need not store the kernel.

    Parameters
    ----------
    n_components : int, default=None
        None takes all whose eigenvalue is not 0, for which the kernel matrix is stored.
    kernel : a name, a kernel from mercer.kernels or a callable, default="linear"
        The names are "linear", "rbf", "poly", "sigmoid", "cosine", "laplacian", "chi2" and "precomputed". A callable
        takes two rows and `kernel_params`, and its matrix is stored.
    gamma, degree, coef0, kernel_params
        As in scikit-learn. A `gamma` of None is 1 / n_features, and "scale" and "auto" are as for `SVC`.
    alpha : float, default=1
        The penalty of the ridge regression that `fit_inverse_transform` learns.
    fit_inverse_transform : bool, default=False
    eigen_solver : "auto", "dense", "arpack" or "randomized", default="auto"
        All are block Lanczos. "dense" keeps half of the kernel matrix, and the others compute it for each product.
    tol : float, default=0
        On |K v - λ v| / λ of each component. 0 takes 1e-4 for float32 rows, and 1e-6 for float64.
    max_iter : int, default=None
        The most products with the matrix. None takes 300.
    remove_zero_eig : bool, default=False
    random_state : int, RandomState or None, default=None
        Of the first block. None takes 0, since the components do not depend on it beyond `tol`.
    iterated_power, copy_X
        Accepted and ignored.
    device, n_jobs, max_memory, verbose
        As in `KernelDensity`.
    """

    _kind = "kernel-pca"

    n_components: int | None = None
    _: dataclasses.KW_ONLY
    kernel: str | Kernel | Callable[..., float] = "linear"
    gamma: float | str | None = None
    degree: float = 3
    coef0: float = 1
    kernel_params: dict[str, Any] | None = None
    alpha: float = 1.0
    fit_inverse_transform: bool = False
    eigen_solver: str = "auto"
    tol: float = 0
    max_iter: int | None = None
    iterated_power: int | str = "auto"
    remove_zero_eig: bool = False
    random_state: int | np.random.RandomState | None = None
    copy_X: bool = True

    def fit(self, X: Array, y: object = None, *, comm: Comm = None) -> Self:
        """Finds the components of the rows of `X`. `y` is ignored, and a `comm` of several ranks is refused."""
        require_alone(comm, self)
        self._fit(X)
        return self

    def fit_transform(self, X: Array, y: object = None) -> Array:
        """The components of the training rows, which need no further kernel values."""
        rows = self._fit(X)
        return adopt(self._training_components(), rows)

    def transform(self, X: Array) -> Array:
        """The components of each row."""
        if not callable(self.kernel):
            return self._answer(X, "values")
        self._fitted()
        rows = validation.host_features(self, on_host("X", X), reset=False)
        return self._output(self._called_kernel(rows, self._training_rows), "values")

    def inverse_transform(self, X: Array) -> Array:
        """Rows whose components are about `X`. It needs `fit_inverse_transform`."""
        if not hasattr(self, "dual_coef_"):
            raise NotFittedError("inverse_transform needs a model that was fitted with fit_inverse_transform=True")
        if callable(self.kernel):
            return self._pairwise(on_host("X", X), self.X_transformed_fit_) @ self.dual_coef_
        components = borrow("X", X)
        with self._running() as running:
            found = adopt(_core.inverse_transform(running, self._model, components.matrix), components)
        if self._units.factors is None:
            return found
        return adopt(self._units.points(on_host("X", found)), components)

    @property
    def eigenvalues_(self) -> NDArray[np.floating[Any]]:
        """Of the centred kernel matrix, descending."""
        return np.asarray(self._fitted().eigenvalues, self._model.dtype)

    @property
    def eigenvectors_(self) -> NDArray[np.floating[Any]]:
        """A column for each eigenvalue, of length 1 and with its largest entry positive."""
        return np.asarray(self._fitted().eigenvectors, self._model.dtype)

    @property
    def X_fit_(self) -> Array:
        """The training rows. It has no row for a precomputed kernel."""
        points = self._fitted().points
        return self._training_rows if callable(self.kernel) else self._units.points(points)

    @property
    def gamma_(self) -> float:
        """The number that `gamma` stood for."""
        model = self._fitted()
        if self.gamma == "scale":
            return scale_gamma(model.points)
        if self.gamma is None and self.kernel == "chi2":
            return 1.0
        features = self._training_rows.shape[1] if callable(self.kernel) else model.features
        return 1 / features if self.gamma is None or self.gamma == "auto" else float(self.gamma)

    @property
    def dual_coef_(self) -> NDArray[np.float64]:
        """The weights of the inverse transform, in the shape of the training rows."""
        weights = self._fitted().inverse_weights
        weights = self._inverse_weights if callable(self.kernel) else weights
        if weights.size == 0:
            raise AttributeError("only a model that was fitted with fit_inverse_transform=True has this attribute")
        return np.asarray(self._units.lengths(weights))

    @property
    def X_transformed_fit_(self) -> NDArray[np.floating[Any]]:
        """The components of the training rows."""
        return self._training_components()

    @property
    def n_iter_(self) -> int:
        """The products with the kernel matrix, or 1 if it was diagonalised whole."""
        return max(int(self._fitted().iterations), 1)

    @property
    def residual_(self) -> float:
        """The largest |K v - λ v| / λ, of those that exceed rounding."""
        return float(self._fitted().residual)

    @property
    def _n_features_out(self) -> int:
        return len(self._fitted().eigenvalues)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _fit(self, X: Array) -> Input:
        rows = self._matrix_to_fit(X) if callable(self.kernel) else self._rows_to_fit(X)
        self._train(_core.Dataset(rows.samples))
        if callable(self.kernel) and self.fit_inverse_transform:
            system = self._pairwise(self.X_transformed_fit_) + self.alpha * np.eye(rows.shape[0])
            self._inverse_weights = scipy.linalg.solve(system, self._training_rows)
        return rows

    def _training_components(self) -> NDArray[np.floating[Any]]:
        return np.asarray(_core.training_components(self._fitted()), self._model.dtype)

    def _draw_seed(self) -> int | None:
        return None if self.random_state is None else validation.seed(self.random_state)

    # A callable kernel. The C++ side sees its matrix as a precomputed one.

    def _matrix_to_fit(self, X: Array) -> Input:
        self._forget_model()
        self._training_rows = validation.host_features(self, on_host("X", X), reset=True).copy()
        self._inverse_weights = np.empty(0)
        return self._called_kernel(self._training_rows)

    def _pairwise(self, rows: Array, others: Array | None = None) -> Any:
        return pairwise_kernels(rows, others, metric=self.kernel, **self.kernel_params or {})

    def _called_kernel(self, rows: Array, others: Array | None = None) -> Input:
        return borrow("the kernel's result", self._pairwise(rows, others))

    def _parameters(self) -> dict[str, Any]:
        as_precomputed = {"kernel": "precomputed", "fit_inverse_transform": False}
        return super()._parameters() | (as_precomputed if callable(self.kernel) else {})

    def _to_save(self) -> Estimator:
        if callable(self.kernel):
            raise refusal_to_save(self.kernel)
        return self
