"""Gaussian process classification, with scikit-learn's interface."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from mercer import _core
from mercer._estimator import Classifier, Estimator
from mercer._stored.kernel import StoredKernel, needs_matrix
from mercer._stored.laplace import LatentProcess, StoredClassifier, find_mode, laplace_likelihood
from mercer._support import checks, validation
from mercer._support.arrays import Array, adopt, beside
from mercer._support.callable_kernels import is_precomputed, refusal_to_save
from mercer._support.covariance import Covariance, is_scikit_learns, without_code
from mercer._support.kernel_search import Optimizer, SearchSpace, Theta, maximise
from mercer._support.parameters import parse_kernel, plain
from mercer.kernels import Constant, Kernel

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclasses.dataclass(frozen=True, eq=False)
class BinaryPosterior:
    """The fitted arrays of one problem of two classes, under scikit-learn's names."""

    kernel_: Any
    X_train_: NDArray[Any]
    y_train_: NDArray[np.int64]
    """1 for the positive class, and otherwise 0."""
    pi_: NDArray[np.float64]
    """The probability of the positive class at the mode."""
    W_sr_: NDArray[np.float64]
    """The root of the likelihood's curvature there, √(π (1 - π))."""


@dataclasses.dataclass(frozen=True, eq=False)
class BinaryPosteriors:
    estimators_: list[BinaryPosterior]


@dataclasses.dataclass(eq=False, repr=False)
class GaussianProcessClassifier(Classifier):
    """Laplace's approximation, and a drop-in for ``sklearn.gaussian_process.GaussianProcessClassifier``.

    Parameters
    ----------
    kernel : a kernel from mercer.kernels or scikit-learn, a callable or "precomputed", default=None
        As in `GaussianProcessRegressor`, but None is a fixed Gaussian of scale and amplitude 1.
    optimizer : "fmin_l_bfgs_b", a callable or None, default="fmin_l_bfgs_b"
        None keeps the kernel as it is. A callable is as in scikit-learn.
    n_restarts_optimizer : int, default=0
        More searches, from parameters drawn within their bounds.
    max_iter_predict : int, default=100
        The most Newton steps towards the mode of the fitted posterior.
    multi_class : "one_vs_rest" or "one_vs_one", default="one_vs_rest"
        How three or more classes are split into problems of two, each with its own kernel. "one_vs_one" gives no
        probabilities.
    solver : "auto", "cholesky" or "cg", default="auto"
        Conjugate gradients never store the kernel matrix. "auto" takes Cholesky where it is faster.
    tol : float, default=1e-4
        On the largest change of a latent value in the last Newton step, and on `residual_`. Conjugate gradients give
        variances to ten times this.
    random_state
        As in scikit-learn.
    warm_start, copy_X_train
        Accepted and ignored. A search always starts each mode from the one before, and the rows are always copied.
    device, n_jobs, max_memory, verbose
        As in `KernelDensity`.

    Attributes
    ----------
    classes_ : array
    """

    _kind = "gp-classifier"
    _python_kernels = ("precomputed",)
    _likelihood = cast("tuple[float, float] | None", None)

    kernel: Any = None
    _: dataclasses.KW_ONLY
    optimizer: str | Optimizer | None = "fmin_l_bfgs_b"
    n_restarts_optimizer: int = 0
    max_iter_predict: int = 100
    warm_start: bool = False
    copy_X_train: bool = True
    random_state: int | np.random.RandomState | None = None
    multi_class: str = "one_vs_rest"
    solver: str = "auto"
    tol: float = 1e-4

    def fit(self, X: Array, y: Array) -> Self:
        """Learns the kernel, and finds the mode of the posterior."""
        from sklearn.gaussian_process.kernels import CompoundKernel

        self._forget_model()
        self._likelihood = None
        for name in ("warm_start", "copy_X_train"):
            checks.boolean(name, getattr(self, name))
        if isinstance(self.kernel, CompoundKernel):
            raise checks.ParameterError("kernel cannot be a CompoundKernel: give one kernel, to start every class from")
        (self._fit_stored if needs_matrix(self.kernel, X) else self._fit_expression)(X, y)
        return self

    def predict(self, X: Array) -> Array:
        """The class of each row."""
        return super().predict(X) if self._stored is None else beside(X, self._host_labels(X))

    def predict_proba(self, X: Array) -> Array:
        """The probability of each class, in the order of `classes_`."""
        if self.n_classes_ > 2 and self._model.multi_class == "one_vs_one":
            raise ValueError("one_vs_one gives no probabilities for three or more classes: use one_vs_rest")
        if (stored := self._stored) is not None:
            return beside(X, stored.probabilities(stored.kernel.new_inputs(self, X)))
        return self._answer(X, "probabilities")

    def latent_mean_and_variance(self, X: Array) -> tuple[Array, Array]:
        """Of the posterior of the log-odds of ``classes_[1]``. For two classes only."""
        if self.n_classes_ > 2:
            raise ValueError(
                "Returning the mean and variance of the latent function f is only supported for binary classification, "
                f"of two classes, and the model has {self.n_classes_}"
            )
        if (stored := self._stored) is not None:
            inputs, process = stored.kernel.new_inputs(self, X), stored.processes[0]
            return beside(X, process.mean(inputs)), beside(X, process.variance(inputs))
        rows = self._rows_to_predict(X)
        with self._running() as running:
            mean = _core.latent_mean(running, self._model, rows.matrix)
            variance = _core.latent_variance(running, self._model, rows.matrix)
        return adopt(mean, rows)[:, 0], adopt(variance, rows)[:, 0]

    def log_marginal_likelihood(
        self, theta: Array | None = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        """The approximate log-likelihood of the training labels, and if asked its gradient by `theta`.

        With more than two classes it is the mean over their problems. `theta` holds the logarithms of the free
        parameters, either of one kernel for all the problems, or of each one's in turn. None gives
        `log_marginal_likelihood_value_`. `kernel_` never changes.
        """
        if theta is None:
            if eval_gradient:
                raise ValueError("there is no gradient without a theta")
            return self.log_marginal_likelihood_value_
        model, stored, values = self._fitted(), self._stored, np.ravel(theta).astype(float)
        if stored is None:
            counts = [Covariance(kernel, model.features).count for kernel in self._kernels]
            likelihoods = [functools.partial(self._likelihood_under, model, *one) for one in enumerate(self._kernels)]
        else:
            counts = [len(process.kernel.theta) for process in stored.processes]
            likelihoods = [functools.partial(_stored_likelihood, one.kernel, one.signs) for one in stored.processes]
        is_shared = set(counts) == {len(values)}
        if not is_shared and len(values) != sum(counts):
            expected = " or ".join(map(str, sorted({counts[0], sum(counts)})))
            raise ValueError(f"theta has {len(values)} values, but the model has {expected} free parameters")
        pieces = [values] * len(counts) if is_shared else np.split(values, np.cumsum(counts)[:-1])
        found = [likelihood(piece, eval_gradient) for likelihood, piece in zip(likelihoods, pieces, strict=True)]
        value = np.mean([value for value, _ in found])
        if not eval_gradient:
            return value
        gradients = [gradient / len(found) for _, gradient in found]
        return value, np.sum(gradients, axis=0) if is_shared else np.concatenate(gradients)

    @property
    def kernel_(self) -> Any:
        """The learnt kernel, of the same kind as `kernel`.

        More than two classes have one for each problem: a CompoundKernel of scikit-learn's, or else a list.
        """
        if self.n_classes_ == 2:
            return self._kernels[0]
        if not is_scikit_learns(self._kernels[0]):
            return list(self._kernels)
        from sklearn.gaussian_process.kernels import CompoundKernel

        return CompoundKernel(self._kernels)

    @property
    def base_estimator_(self) -> BinaryPosterior | BinaryPosteriors:
        """The fitted arrays of the problem of two classes, or with more classes those of each in `estimators_`."""
        indices, X = self._fitted().class_indices, self.X_train_
        posteriors = []
        for (negative, positive), kernel, mode in zip(
            self._problems(), self._kernels, self._of_each_process("mode"), strict=True
        ):
            rows = slice(None) if negative is None else np.isin(indices, (negative, positive))
            y = (indices[rows] == positive).astype(np.int64)
            posteriors.append(BinaryPosterior(kernel, X[rows], y, expit(mode), np.sqrt(expit(mode) * expit(-mode))))
        return posteriors[0] if self.n_classes_ == 2 else BinaryPosteriors(posteriors)

    @property
    def n_classes_(self) -> int:
        """The length of `classes_`."""
        return len(self._fitted().classes)

    @property
    def log_marginal_likelihood_value_(self) -> float:
        """At the fitted parameters. It is computed on first use, and by conjugate gradients it is an estimate."""
        return self._fitted_likelihood()[0]

    @property
    def log_marginal_likelihood_error_(self) -> float:
        """Its standard error: 0 by Cholesky."""
        return self._fitted_likelihood()[1]

    @property
    def n_iter_(self) -> int:
        """The Newton steps to the fitted mode, in the problem that took most."""
        return int(max(self._of_each_process("iterations")))

    @property
    def residual_(self) -> float:
        """How far the weights are from the labels less their probabilities at the mode, relative to their norm."""
        return float(max(self._of_each_process("residual")))

    @property
    def solver_(self) -> str:
        """What the Newton steps used: "cholesky", or "cg" if those of any problem did."""
        return "cg" if "cg" in self._of_each_process("solver") else "cholesky"

    @property
    def X_train_(self) -> NDArray[Any]:
        """The training rows."""
        rows: NDArray[Any] = self._units.points(self._fitted().points)
        return rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        return tags

    def _fit_expression(self, X: Array, y: Array) -> None:
        rows = self._rows_to_fit(X)
        self.classes_, labels = validation.class_labels(self, y, rows.shape[0])
        data, start = _core.Dataset(rows.samples, labels=labels), self._prior()
        if callable(self.optimizer):
            self._kernels = [self._learnt(np.exp(theta).tolist()) for theta in self._call_optimizer(data, start)]
            cores = [Covariance(kernel, self.n_features_in_).core for kernel in self._kernels]
            self._train(data, cores, kernel=str(start.signal))
        else:
            notes = self._train(data, start.core, kernel=str(start.signal))
            self._kernels = [self._learnt(values) for values in notes["learnt"]]

    def _learnt(self, values: list[float]) -> Any:
        covariance = self._prior()
        if self.optimizer:
            covariance.set(values)
        return covariance.kernel

    def _call_optimizer(self, data: _core.Dataset, start: Covariance) -> list[Theta]:
        # The likelihood takes its rows from a model. This one has a mode, which the start may lack.
        model = _core.fit(
            self._resources(), self._kind, data, plain(self._parameters() | {"kernel": Constant()}), None
        )[0]
        return [
            maximise(functools.partial(self._likelihood_under, model, process, start.kernel), start.space(), self)
            for process in range(len(_problems(len(model.classes), model.multi_class)))
        ]

    def _likelihood_under(
        self, model: _core.Model, process: int, kernel: Any, theta: Theta, eval_gradient: bool
    ) -> tuple[float, Theta]:
        given = Covariance(kernel, model.features)
        given.set(np.exp(theta).tolist())
        moved = Covariance(self._units.inverse().covariance(given.kernel), model.features).core
        if moved.noise is None:  # A loaded kernel lacks the WhiteKernel that the model keeps.
            moved += _core.LearnableKernel(None, getattr(model, f"noise_{process}"))
        with self._running() as running:
            value, gradient = _core.laplace_likelihood_under(running, model, process, moved, bool(eval_gradient))
        return value, np.array(gradient)

    def _problems(self) -> list[tuple[int | None, int]]:
        return _problems(self.n_classes_, self._model.multi_class)

    def _of_each_process(self, part: str) -> list[Any]:
        if self._stored is not None:
            return [getattr(process, part) for process in self._stored.processes]
        return [getattr(self._model, f"{part}_{process}") for process in range(len(self._problems()))]

    def _fitted_likelihood(self) -> tuple[float, float]:
        model = self._fitted()
        if self._stored is not None:
            return float(np.mean(self._of_each_process("log_likelihood"))), 0.0
        if self._likelihood is None:
            with self._running() as running:
                self._likelihood = _core.laplace_likelihood(running, model)
        return self._likelihood

    def _prior(self) -> Covariance:
        from sklearn.gaussian_process.kernels import RBF, ConstantKernel

        kernel = ConstantKernel(1.0, "fixed") * RBF(1.0, "fixed") if self.kernel is None else self.kernel
        return Covariance(kernel, self.n_features_in_)

    def _parameters(self) -> dict[str, Any]:
        return super()._parameters() | without_code(self)

    def _draw_seed(self) -> int | None:
        return validation.seed(self.random_state) if self.n_restarts_optimizer else None

    # A kernel whose matrix is stored.

    @property
    def _stored(self) -> StoredClassifier | None:
        model = getattr(self, "_model", None)
        return model if isinstance(model, StoredClassifier) else None

    def _fit_stored(self, X: Array, y: Array) -> None:
        kernel = StoredKernel.of(self, X, reset=True)
        self.classes_, labels = validation.class_labels(self, y, len(kernel.inputs))
        classes, problems = np.arange(len(self.classes_)), _problems(len(self.classes_), self.multi_class)
        kernel.check_fit(self, matrices=5 + len(classes) + bool(self.optimizer) * len(kernel.theta))
        processes = []
        for negative, positive in problems:
            rows = np.flatnonzero(np.isin(labels, classes if negative is None else (negative, positive)))
            signs = np.where(labels[rows] == positive, 1.0, -1.0)
            processes.append(self._stored_process(kernel if len(rows) == len(labels) else kernel.subset(rows), signs))
        self._kernels = [process.kernel.function for process in processes]
        self._model = cast(
            "_core.Model", StoredClassifier(kernel, classes, labels, self.multi_class, problems, processes)
        )
        if not all(process.converged for process in processes):
            message = f"Newton's method did not reach tol in {self.n_iter_} steps: raise max_iter_predict or tol"
            checks.warn(message, ConvergenceWarning)

    def _stored_process(self, kernel: StoredKernel, signs: Theta) -> LatentProcess:
        if self.optimizer:
            space = SearchSpace(kernel.theta, kernel.bounds, kernel.names)
            kernel = kernel.at(maximise(functools.partial(_stored_likelihood, kernel, signs), space, self))
        return find_mode(kernel, signs, self.tol, self.max_iter_predict)

    def _host_labels(self, X: Array) -> NDArray[Any]:
        if (stored := self._stored) is None:
            return super()._host_labels(X)
        return self.classes_[stored.labels(stored.kernel.new_inputs(self, X))]

    # Files.

    def _to_save(self) -> Estimator:
        if self._stored is not None:
            raise refusal_to_save(self.kernel)
        return self

    def _extras(self) -> dict[str, Any]:
        return {"has_kernel": self.kernel is not None}

    def _restore(self, extras: dict[str, Any]) -> None:
        """The first learnt kernel stands in for one that the file could not hold."""
        self._kernels = [self._units.covariance(parse_kernel(text)) for text in self._of_each_process("kernel")]
        if not isinstance(self.kernel, Kernel) and extras.get("has_kernel", self.kernel is not None):
            self.kernel = self._kernels[0]._copy()


def _problems(classes: int, multi_class: str) -> list[tuple[int | None, int]]:
    """The negative and the positive class of each process. None stands for all the other classes."""
    if classes > 2 and multi_class == "one_vs_rest":
        return [(None, positive) for positive in range(classes)]
    return list(itertools.combinations(range(classes), 2))


def _stored_likelihood(kernel: StoredKernel, signs: Theta, theta: Theta, eval_gradient: bool) -> tuple[float, Theta]:
    return laplace_likelihood(kernel.at(theta), signs, eval_gradient)
