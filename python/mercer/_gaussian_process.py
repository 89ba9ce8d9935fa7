"""Gaussian process regression, with scikit-learn's interface."""

from __future__ import annotations

import dataclasses
import functools
import math
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from mercer import _core
from mercer._estimator import column
from mercer._kernel_regression import SolvedRegressor
from mercer._stored.kernel import StoredKernel, needs_matrix, per_item
from mercer._stored.process import Regression, StoredProcess
from mercer._support import checks, validation
from mercer._support.arrays import Array, adopt, beside, borrow, on_host
from mercer._support.covariance import Covariance, without_code
from mercer._support.distributed import Checkpoint, Comm, require_plain_fit, together
from mercer._support.kernel_search import Optimizer, SearchSpace, Theta, maximise
from mercer._support.parameters import parse_kernel, plain
from mercer.kernels import Constant, Gaussian

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclasses.dataclass(eq=False, repr=False)
class GaussianProcessRegressor(SolvedRegressor):
    """An exact Gaussian process, and a drop-in for ``sklearn.gaussian_process.GaussianProcessRegressor``.

    Parameters
    ----------
    kernel : a kernel from mercer.kernels or scikit-learn, a callable or "precomputed", default=None
        None is ``1.0 * Gaussian()``. Its factors, scales and periods are learnt, as its `fixed` and `bounds` allow.
        A callable takes two sets of rows and returns their matrix. The matrix is stored, on the host, for any kernel
        that Mercer's own cannot express.
    alpha : float, or one for each row, default=1e-10
        The variance of what is known of the noise. Deviations never include it.
    optimizer : "fmin_l_bfgs_b", a callable or None, default="fmin_l_bfgs_b"
        None keeps the kernel as it is. A callable takes ``obj_func, initial_theta, bounds``, as in scikit-learn.
    n_restarts_optimizer : int, default=0
        More searches, from parameters drawn within their bounds.
    normalize_y : bool, default=False
        Fits each target scaled to mean 0 and deviation 1, to which `alpha` and `noise_` then refer.
    learn_noise : bool, default=False
        Learns a variance of noise beside `alpha`, as a WhiteKernel does, whatever the `optimizer`.
    solver : "auto", "cholesky" or "cg", default="auto"
        Conjugate gradients never store the kernel matrix. "auto" takes Cholesky where it is faster, or where the noise
        is too small for them.
    tol : float, default=1e-4
        On the relative residual of `alpha_`. Conjugate gradients give variances to ten times this.
    n_targets, random_state
        As in scikit-learn.
    copy_X_train
        Accepted and ignored. The rows are always copied.
    device, n_jobs, max_memory, verbose
        As in `KernelDensity`.

    Attributes
    ----------
    kernel_
        The learnt kernel, of the same kind as `kernel`.
    """

    _kind = "gp"
    _python_kernels = ("precomputed",)
    _likelihood = cast("tuple[float, float] | None", None)

    kernel: Any = None
    _: dataclasses.KW_ONLY
    alpha: float | Sequence[float] | NDArray[Any] = 1e-10
    optimizer: str | Optimizer | None = "fmin_l_bfgs_b"
    n_restarts_optimizer: int = 0
    normalize_y: bool = False
    copy_X_train: bool = True
    n_targets: int | None = None
    random_state: int | np.random.RandomState | None = None
    learn_noise: bool = False
    solver: str = "auto"
    tol: float = 1e-4

    def fit(self, X: Array, y: Array, *, comm: Comm = None, checkpoint: Checkpoint = None) -> Self:
        """`y` has shape (n,) or (n, n_targets). The targets share the kernel and the noise.

        `comm` and `checkpoint` are as for `SVC.fit`. An array of `alpha` then has a value for each of this rank's rows.
        """
        self._forget_model()
        self._likelihood = None
        try:
            with together(comm, self, checkpoint):
                (self._fit_stored if needs_matrix(self.kernel, X) else self._fit_expression)(X, y)
        except np.linalg.LinAlgError as error:
            if not _is_indefinite(error):
                raise
            # Handlers that were written for scikit-learn match the start.
            raise np.linalg.LinAlgError(
                f"The kernel, {self.kernel}, is not returning a positive definite matrix. Try gradually increasing the "
                f"'alpha' parameter of your GaussianProcessRegressor estimator. Here {error}"
            ) from None
        return self

    def predict(
        self,
        X: Array,
        return_std: bool = False,
        return_cov: bool = False,
        *,
        include_noise: bool = True,
        std_tol: float | None = None,
    ) -> Array:
        """The mean, and if asked its standard deviation or covariance: of the posterior, or before `fit` of the prior.

        These include `noise_`, unless `include_noise` is False. Several targets add a last dimension.

        `std_tol`, such as 0.01, is the relative error allowed in a deviation, which makes those of many rows far
        faster. It is checked by solves at some random rows and at the most doubtful ones, not at all of them.
        """
        if std_tol is not None and not 0 < checks.number("std_tol", std_tol) < 1:
            raise checks.refusal("std_tol", "None or a number between 0 and 1", std_tol)
        if std_tol is not None and not return_std:
            raise checks.ParameterError("std_tol applies only with return_std=True")
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        if not self.__sklearn_is_fitted__():
            return self._predict_prior(X, return_std, return_cov, include_noise)
        if self._stored is not None:
            return self._predict_stored(self._stored, X, return_std, return_cov, bool(include_noise))
        mean = super().predict(X)
        if not (return_std or return_cov):
            return mean
        rows = self._rows_to_predict(X)
        with self._running() as running:
            if return_std:
                tol = None if std_tol is None else float(std_tol)
                deviation = _core.predict_deviation(running, self._model, rows.matrix, bool(include_noise), tol)
                return mean, self._shaped(adopt(deviation, rows)) * self._target_units.target_scale
            covariance = adopt(_core.predict_covariance(running, self._model, rows.matrix, bool(include_noise)), rows)
        return mean, covariance.reshape(rows.shape[0], *mean.shape) * self._target_units.target_scale**2

    def sample_y(
        self,
        X: Array,
        n_samples: int = 1,
        random_state: int | np.random.RandomState | None = 0,
        *,
        include_noise: bool = True,
    ) -> Array:
        """Draws with the mean and covariance of `predict`, along a last dimension."""
        count, seed = checks.integer("n_samples", n_samples, minimum=0), validation.seed(random_state)
        if not self.__sklearn_is_fitted__():
            mean, covariance = self._predict_prior(X, False, True, include_noise)
            shared = borrow("X", covariance if mean.ndim == 1 else covariance[..., 0]).matrix
            draws = _core.correlated_normals(self._resources(), shared, (self.n_targets or 1) * count, seed)
            return draws.reshape(*mean.shape, count)
        if self._stored is not None:
            return self._sample_stored(self._stored, X, count, seed, bool(include_noise))
        rows = self._rows_to_predict(X)
        with self._running() as running:
            draws = adopt(
                _core.sample_posterior(running, self._model, rows.matrix, count, seed, bool(include_noise)), rows
            )
        return self._target_units.targets(draws.reshape(rows.shape[0], *self.alpha_.shape[1:], count))

    def predict_gradient(self, X: Array, return_std: bool = False, *, include_noise: bool = True) -> Array:
        """The derivatives of the mean by `X`, of shape (M, d), and if asked those of its standard deviation.

        `include_noise` is as for `predict`. Several targets add a last dimension.
        """
        if self._stored is not None:
            raise ValueError(f"predict_gradient needs a kernel that mercer.kernels can express, not {self.kernel_!r}")
        model, rows = self._fitted(), self._rows_to_predict(X)

        def in_user_units(found: Any) -> Array:
            by_target = adopt(found, rows).reshape(rows.shape[0], model.weights.shape[1], model.features)
            by_target = self._units.feature_weights(self._target_units.target_differences(by_target))
            return by_target[:, 0] if self._is_vector else by_target.swapaxes(1, 2)

        with self._running() as running:
            mean = in_user_units(_core.predict_gradient(running, model, rows.matrix))
            if not return_std:
                return mean
            deviation = _core.predict_deviation_gradient(running, model, rows.matrix, bool(include_noise))
        return mean, in_user_units(deviation)

    def update(self, X: Array, y: Array, *, alpha: float | Sequence[float] | NDArray[Any] | None = None) -> Self:
        """Adds rows, and keeps `kernel_` and `noise_`. A failure leaves the model as it was.

        It extends the Cholesky factor that deviations or an earlier update left, at n² operations a row. `alpha` is
        that of the new rows, which must be given if the old ones have one each.
        """
        if self._stored is not None:
            return self._update_stored(self._stored, X, y, alpha)
        model, rows = self._fitted(), self._rows_to_predict(X)
        targets = self._target_units.inverse().targets(validation.target_columns(self, y, rows.shape[0]))
        variances = [] if alpha is None else checks.per_feature("alpha", on_host("alpha", alpha))
        with self._running() as running:
            self._model = _core.update_process(running, model, rows.matrix, column(targets), variances)
        self._likelihood = None
        if not self._model.converged:
            message = f"the solve by {self.solver_} reached a residual of {self.residual_:.2g}, above tol: raise alpha"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def log_marginal_likelihood(
        self, theta: Array | None = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        """The log-likelihood of the training targets, and if asked its gradient by `theta`.

        `theta` holds the logarithms of the free parameters of `kernel_`, in the order that they are written, and then
        with `learn_noise` that of the noise. None gives `log_marginal_likelihood_value_`. `kernel_` never changes.
        It is -∞ where the covariance matrix is not positive definite.
        """
        if theta is None:
            if eval_gradient:
                raise ValueError("Gradient can only be evaluated for theta!=None")
            return self.log_marginal_likelihood_value_
        model, stored, logs = self._fitted(), self._stored, np.ravel(theta).astype(float)
        count = Covariance(self.kernel_, model.features).count if stored is None else len(stored.kernel.theta)
        if len(logs) != (expected := count + bool(self.learn_noise)):
            raise ValueError(f"theta has {len(logs)} values, but the model has {expected} free parameters")
        try:
            if stored is None:
                value, gradient = self._likelihood_under(model, self.kernel_, model.noise, logs, eval_gradient)
            else:
                value, gradient = stored.regression.at(logs).likelihood(eval_gradient)
        except np.linalg.LinAlgError as error:
            if not _is_indefinite(error):
                raise
            value, gradient = -np.inf, np.zeros(len(logs))
        return (np.float64(value), gradient) if eval_gradient else np.float64(value)

    @property
    def log_marginal_likelihood_value_(self) -> float:
        """At the fitted parameters. After conjugate gradients it is an estimate, which is made on first use."""
        return self._fitted_likelihood()[0]

    @property
    def log_marginal_likelihood_error_(self) -> float:
        """Its standard error: 0 by Cholesky."""
        return self._fitted_likelihood()[1]

    @property
    def noise_(self) -> float:
        """The variance that `learn_noise` or a WhiteKernel gave, or 0."""
        return float(self._fitted().noise) * self._units.target_scale**2

    @property
    def alpha_(self) -> NDArray[np.float64]:
        """The weight of each training row in the mean."""
        weights: NDArray[np.float64] = self._shaped(self._units.inverse().target_differences(self._fitted().weights))
        return weights

    @property
    def X_train_(self) -> NDArray[Any]:
        """The training rows."""
        rows: NDArray[Any] = self._units.points(self._fitted().points)
        return rows

    @property
    def y_train_(self) -> NDArray[np.float64]:
        """The training targets, after `normalize_y`."""
        targets: NDArray[np.float64] = self._shaped(self._units.targets(self._fitted().targets))
        return targets

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _fitted(self) -> _core.Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This GaussianProcessRegressor instance is not fitted yet: call fit first")
        return self._model

    def _check_counts(self, targets: NDArray[Any]) -> None:
        rows, count = len(targets), math.prod(targets.shape[1:])
        if self.n_targets not in (None, count):
            raise ValueError(f"The number of targets seen in `y` is {count}, but n_targets is {self.n_targets}")
        if (given := len(np.atleast_1d(on_host("alpha", self.alpha)))) not in (1, rows):
            raise ValueError(
                f"alpha must be a scalar or an array with same number of entries as y: it has {given}, not one for "
                f"each of the {rows} rows"
            )
        self._is_vector = count == 1

    def _fit_expression(self, X: Array, y: Array) -> None:
        data, targets = self._training_data(X, y)
        self._check_counts(targets)
        covariance, given = self._prior(self.n_features_in_), dict[str, Any]()
        if checks.boolean("learn_noise", self.learn_noise) and covariance.core.noise is not None:
            raise checks.ParameterError("give learn_noise=True or a WhiteKernel, not both")
        if callable(self.optimizer):
            values = np.exp(self._call_optimizer(data, covariance)).tolist()
            given = {"noise": values.pop(), "learn_noise": False} if self.learn_noise else {}
            covariance.set(values)
            covariance = Covariance(covariance.kernel, self.n_features_in_)
        given = {"kernel": str(covariance.signal), "noise": covariance.core.noise} | given
        notes = self._train(data, covariance.core, **given)
        if self.optimizer and not callable(self.optimizer):
            covariance.set(notes["learnt"][: covariance.count])
        self.kernel_ = covariance.kernel

    def _call_optimizer(self, data: _core.Dataset, start: Covariance) -> Theta:
        require_plain_fit("a callable optimizer")
        # The likelihood takes its rows from a model. This one's matrix cannot be singular, as that of the start can.
        harmless = {"kernel": Constant(), "noise": 1, "learn_noise": False}
        model = _core.fit(self._resources(), self._kind, data, plain(self._parameters() | harmless), None)[0]
        space = start.space().with_noise(model.targets) if self.learn_noise else start.space()
        return maximise(functools.partial(self._likelihood_under, model, start.kernel, 0), space, self)

    def _likelihood_under(
        self, model: _core.Model, kernel: Any, noise: float, theta: Theta, eval_gradient: bool
    ) -> tuple[float, Theta]:
        """Of the model's rows. `noise` counts if neither the kernel nor `theta` has any."""
        given, values = Covariance(kernel, model.features), np.exp(theta).tolist()
        noise = values.pop() / self._units.target_scale**2 if self.learn_noise else noise
        given.set(values)
        covariance = Covariance(self._units.inverse().covariance(given.kernel), model.features).core
        if covariance.noise is None:
            added = _core.LearnableKernel(None, noise)
            if self.learn_noise:
                added.learn("noise", "the noise", [noise], [], 1)
            covariance += added
        with self._running() as running:
            value, gradient = _core.likelihood_under(running, model, covariance, bool(eval_gradient))
        return value, np.array(gradient)

    def _fitted_likelihood(self) -> tuple[float, float]:
        if self._stored is not None:
            return self._stored.log_likelihood, 0.0
        if self._likelihood is None or not self.__sklearn_is_fitted__():
            with self._running() as running:
                self._likelihood = _core.log_marginal_likelihood(running, self._fitted())
        return self._likelihood

    def _parameters(self) -> dict[str, Any]:
        return super()._parameters() | without_code(self)

    def _draw_seed(self) -> int | None:
        return validation.seed(self.random_state) if self.n_restarts_optimizer else None

    def _prior(self, features: int) -> Covariance:
        return Covariance(1.0 * Gaussian() if self.kernel is None else self.kernel, features)

    def _predict_prior(self, X: Array, return_std: bool, return_cov: bool, include_noise: bool) -> Array:
        targets = self.n_targets or 1
        if needs_matrix(self.kernel, X):
            stored = StoredKernel.of(self, X, reset=False)
            rows = stored.inputs

            def covariance(block: Array) -> Any:
                return stored.among(block).gram(white=include_noise)

        else:
            rows = validation.host_features(self, on_host("X", X), reset=False)
            prior = self._prior(rows.shape[1])

            def covariance(block: Array) -> Any:
                values: Any = _core.kernel_matrix(self._resources(), prior.signal, borrow("X", block).matrix)
                return values + bool(include_noise) * (prior.core.noise or 0) * np.eye(len(block))

        def for_each_target(values: Any) -> Any:
            return values if targets == 1 else np.repeat(values[..., None], targets, axis=-1)

        mean = for_each_target(np.zeros(rows.shape[0]))
        if return_std:
            variances = [np.diag(covariance(rows[first : first + 256])) for first in range(0, len(rows), 256)]
            return mean, for_each_target(np.sqrt(np.concatenate(variances)))
        return (mean, for_each_target(covariance(rows))) if return_cov else mean

    # A kernel whose matrix is stored.

    @property
    def _stored(self) -> StoredProcess | None:
        model = getattr(self, "_model", None)
        return model if isinstance(model, StoredProcess) else None

    def _fit_stored(self, X: Array, y: Array) -> None:
        kernel = StoredKernel.of(self, X, reset=True)
        targets = self._target_columns(y, rows := len(kernel.inputs))
        self._check_counts(targets)
        kernel.check_fit(self, matrices=5 + bool(self.optimizer) * len(kernel.theta))
        alpha = per_item("alpha", self.alpha, rows, "rows")
        start = Regression(kernel, targets, alpha, self.normalize_y, 0.0 if self.learn_noise else None)
        free = len(kernel.theta) if self.optimizer else 0
        space = SearchSpace(kernel.theta[:free], kernel.bounds[:free], kernel.names[:free])
        if self.learn_noise:
            space = space.with_noise(start.normalised()[0])

        def likelihood(theta: Theta, eval_gradient: bool) -> tuple[float, Theta]:
            value, gradient = start.at(theta).likelihood(eval_gradient)
            return value, gradient[len(kernel.theta) - free :]

        process = start.at(maximise(likelihood, space, self)).posterior()
        self._model, self.kernel_ = cast("_core.Model", process), process.kernel.function

    def _predict_stored(
        self, process: StoredProcess, X: Array, return_std: bool, return_cov: bool, include_noise: bool
    ) -> Array:
        inputs = process.kernel.new_inputs(self, X)
        answers = [process.mean(inputs)]
        if return_std:
            answers.append(process.deviation(inputs, include_noise))
        if return_cov:
            answers.append(np.multiply.outer(process.covariance(inputs, include_noise), process.scales**2))
        mean, *spread = (beside(X, answer[..., 0] if self._is_vector else answer) for answer in answers)
        return (mean, *spread) if spread else mean

    def _sample_stored(self, process: StoredProcess, X: Array, count: int, seed: int, include_noise: bool) -> Array:
        inputs = process.kernel.new_inputs(self, X)
        mean, covariance = process.mean(inputs), borrow("X", process.covariance(inputs, include_noise))
        draws = _core.correlated_normals(self._resources(), covariance.matrix, mean.shape[1] * count, seed)
        return beside(X, self._shaped(mean[..., None] + process.scales[:, None] * draws.reshape(*mean.shape, count)))

    def _update_stored(self, process: StoredProcess, X: Array, y: Array, alpha: object) -> Self:
        inputs, old = process.kernel.new_inputs(self, X), process.regression
        targets = validation.target_columns(self, y, rows := len(inputs)).reshape(rows, -1)
        if targets.shape[1] != old.y.shape[1]:
            raise ValueError(f"y has {targets.shape[1]} targets, but the model has {old.y.shape[1]}")
        if alpha is None and np.ptp(old.alpha) > 0:
            raise ValueError("the old rows have an alpha each, so the new ones need theirs: pass alpha")
        variances = per_item("alpha", old.alpha[0] if alpha is None else alpha, rows, "rows")
        self._model = cast("_core.Model", process.extended(inputs, targets, variances))
        return self

    # Files.

    def _restore(self, extras: dict[str, Any]) -> None:
        """The learnt kernel stands in for one that the file could not hold."""
        super()._restore(extras)
        self.kernel_ = self._units.covariance(parse_kernel(self._model.kernel))
        if self.kernel is None and extras.get("has_kernel", True):
            self.kernel, self.learn_noise = self.kernel_._copy(), self._model.noise > 0

    def _extras(self) -> dict[str, Any]:
        return super()._extras() | {"has_kernel": self.kernel is not None}


def _is_indefinite(error: np.linalg.LinAlgError) -> bool:
    """Conjugate gradients also fail on a matrix that only has too little noise for them."""
    return "not positive definite" in str(error)
