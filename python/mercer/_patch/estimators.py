"""The stand-in for each of scikit-learn's classes, and the fits that it leaves to scikit-learn.

Pickles name these classes, so they load in any process that has Mercer, patched or not.
"""

# mypy: allow-subclassing-any
# scikit-learn has no annotations.

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from sklearn import cluster, decomposition, gaussian_process, kernel_ridge, neighbors, neural_network, svm

from mercer._patch.stand_in import Fit, StandIn
from mercer._support.arrays import Array

_OTHER_OPTIMUM = "its L-BFGS may reach another local optimum"
_MANY_CLASSES = 1000


def _negative_weights(fit: Fit) -> str | None:
    weights = fit.array("sample_weight")
    return "a sample weight is negative" if weights.dtype.kind in "if" and (weights < 0).any() else None


def _unusual_classes(estimator: Any, fit: Fit) -> str | None:
    weights, y = getattr(estimator, "class_weight", None), fit.array("y")
    if isinstance(weights, dict) and any(weight < 0 for weight in weights.values()):
        return "a class weight is negative"
    classes = np.unique(y) if y.dtype.kind in "iuf" else np.empty(0)
    if len(classes) >= _MANY_CLASSES and (np.ptp(classes) >= len(classes) or len(y) < 2 * len(classes)):
        return "Mercer would take so many classes for a continuous target"
    return None


class _SvmClassifier(StandIn):
    probability: Any

    def _obstacle(self, fit: Fit) -> str | None:
        return _unusual_classes(self, fit)

    def _caveat(self) -> str | None:
        is_calibrated = self.probability != "deprecated" and self.probability
        return "the probabilities are calibrated on other random folds" if is_calibrated else None


class SVC(_SvmClassifier, svm.SVC):
    pass


class NuSVC(_SvmClassifier, svm.NuSVC):
    pass


class SVR(StandIn, svm.SVR):
    pass


class NuSVR(StandIn, svm.NuSVR):
    pass


class OneClassSVM(StandIn, svm.OneClassSVM):
    pass


class LinearSVC(StandIn, svm.LinearSVC):
    def _obstacle(self, fit: Fit) -> str | None:
        return _negative_weights(fit) or _unusual_classes(self, fit)


class LinearSVR(StandIn, svm.LinearSVR):
    def _obstacle(self, fit: Fit) -> str | None:
        return _negative_weights(fit)


class KernelRidge(StandIn, kernel_ridge.KernelRidge):
    def _obstacle(self, fit: Fit) -> str | None:
        return _negative_weights(fit)


class KernelPCA(StandIn, decomposition.KernelPCA):
    def fit_transform(self, X: Array, y: object = None, **params: Any) -> Array:
        self.fit(X, **params)
        return self.eigenvectors_ * np.sqrt(self.eigenvalues_)

    def _obstacle(self, fit: Fit) -> str | None:
        is_definite = self.kernel in ("linear", "rbf", "cosine") or (self.kernel == "poly" and self.coef0 >= 0)
        if self.eigen_solver == "randomized" and not is_definite:
            return "eigen_solver='randomized' takes the eigenvalues of largest magnitude, which may be negative"
        return None


@functools.cache
def _default_kernel(original: Any) -> Any:
    """What None stands for, which depends on the version of scikit-learn."""
    return original(optimizer=None).fit([[0], [1]], [0, 1]).kernel_


class _Process(StandIn):
    kernel: Any
    optimizer: Any

    def _translated(self, fit: Fit) -> dict[str, Any]:
        return {"kernel": _default_kernel(self._original)} if self.kernel is None else {}

    def _caveat(self) -> str | None:
        return _OTHER_OPTIMUM if isinstance(self.optimizer, str) and self._mercer.kernel.n_dims > 0 else None


class GaussianProcessRegressor(_Process, gaussian_process.GaussianProcessRegressor):
    _lacking = ("L_",)

    def _fit_twin(self) -> Any:
        return self._original(self.kernel_, alpha=self._mercer.alpha, optimizer=None).fit(self.X_train_, self.y_train_)


class GaussianProcessClassifier(_Process, gaussian_process.GaussianProcessClassifier):
    def _obstacle(self, fit: Fit) -> str | None:
        return _unusual_classes(self, fit)


class KernelDensity(StandIn, neighbors.KernelDensity):
    _lacking = ("tree_",)

    def _translated(self, fit: Fit) -> dict[str, Any]:
        """scikit-learn's rules give one number, whatever the spread of the rows."""
        if not isinstance(self.bandwidth, str) or fit.shape is None:
            return {}
        n, d = fit.shape
        return {"bandwidth": (n if self.bandwidth == "scott" else n * (d + 2) / 4) ** (-1 / (d + 4))}

    def _fit_twin(self) -> Any:
        model = self._mercer._model
        twin = self._original(**self._own_parameters())
        return twin.fit(model.points.copy(), sample_weight=model.weights if model.weights.size else None)


class NearestNeighbors(StandIn, neighbors.NearestNeighbors):
    _lacking = ("_fit_X", "_fit_method", "_tree")  # scikit-learn reads them when it is given a search as X.

    def _obstacle(self, fit: Fit) -> str | None:
        is_euclidean = self.metric in ("euclidean", "l2") or (self.metric == "minkowski" and self.p == 2)
        if self.metric_params or not (is_euclidean or self.metric == "cosine"):
            return "Mercer's fast search is for the Euclidean and cosine distances"
        return "X is not a matrix" if fit.shape is None else None

    def _fit_twin(self) -> Any:
        return self._original(**self._own_parameters()).fit(self._mercer._model.rows.copy())


class MeanShift(StandIn, cluster.MeanShift):
    def _obstacle(self, fit: Fit) -> str | None:
        if fit.shape is None:
            return None
        rows, features = fit.shape
        # Only from five features can a row lie over a bandwidth from the centre of its bin.
        if self.bin_seeding and self.seeds is None and features > 4:
            return "bin_seeding in five or more features, where Mercer adds seeds"
        # The estimate is the mean distance to the neighbour that is nearer than 70% of the rows.
        if self.bandwidth is None and np.unique(fit.array("X").astype(float), axis=0, return_counts=True)[
            1
        ].min() >= int(0.3 * rows):
            return "the estimated bandwidth is 0"
        return None


class _Network(StandIn):
    early_stopping: bool
    random_state: Any
    solver: str
    warm_start: bool

    def _obstacle(self, fit: Fit) -> str | None:
        if fit.sample_weight is not None:
            return "Mercer scales sample weights by their mean over all the rows, not over a batch"
        if self.early_stopping and self.solver != "lbfgs":
            return "Mercer's early stopping holds out other rows"
        if isinstance(self.random_state, np.random.RandomState):
            return "Mercer draws other weights from a RandomState"
        return None

    def _caveat(self) -> str | None:
        return _OTHER_OPTIMUM if self.solver == "lbfgs" else None

    def _continues(self, fit: Fit) -> bool:
        return fit.is_partial or self.warm_start

    def _translated(self, fit: Fit) -> dict[str, Any]:
        """scikit-learn's `partial_fit` keeps its first rate."""
        return {"learning_rate_init": self._mercer.learning_rate_init} if fit.is_partial and self._mercer else {}


class MLPClassifier(_Network, neural_network.MLPClassifier):
    def _obstacle(self, fit: Fit) -> str | None:
        y = fit.array("y")
        if not fit.is_partial and y.ndim > 0 and y.size > 0 and (y == y.flat[0]).all():
            return "y has one class"
        return super()._obstacle(fit) or _unusual_classes(self, fit)


class MLPRegressor(_Network, neural_network.MLPRegressor):
    def _obstacle(self, fit: Fit) -> str | None:
        y = fit.array("y").astype(float)
        if y.ndim == 2 and y.shape[1] > 1:
            return "Mercer's tol is on the sum of several targets' losses, not on their mean"
        if y.size > 0 and (y.std() < 0.1 or abs(y.mean()) > 10 * y.std()):
            return "Mercer adapts its start and its tol to a target that varies this little"
        return super()._obstacle(fit)


STAND_INS: tuple[type[StandIn], ...] = (
    *(SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR),
    *(KernelRidge, KernelPCA, GaussianProcessRegressor, GaussianProcessClassifier),
    *(KernelDensity, NearestNeighbors, MeanShift, MLPClassifier, MLPRegressor),
)
