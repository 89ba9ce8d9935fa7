"""C-support vector classification, with scikit-learn's interface."""

from __future__ import annotations

import sys
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from mercer import _checks, _core, _one_vs_one, _validation
from mercer._arrays import Array, Input, adopt
from mercer._estimator import Classifier
from mercer._stored_parameters import parse_kernel
from mercer.kernels import Kernel, Linear, Polynomial, Sigmoid

if TYPE_CHECKING:
    from typing_extensions import Self

KERNEL_NAMES = ("rbf", "linear", "poly", "sigmoid")


class SVC(Classifier):
    """C-support vector classification, one-vs-one: LIBSVM's model, and a drop-in for ``sklearn.svm.SVC``.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin error.
    kernel : "rbf", "linear", "poly", "sigmoid" or a kernel from mercer.kernels, default="rbf"
        A kernel object has its own parameters, and ignores the next three. Sums and multiples are refused.
    degree : int, default=3
    gamma : "scale", "auto" or float, default="scale"
        "scale" is 1 / (n_features * X.var()), and "auto" is 1 / n_features.
    coef0 : float, default=0.0
    tol : float, default=1e-3
        The largest violation of the optimality conditions that counts as solved.
    class_weight : dict or "balanced", default=None
        Multiplies C for the rows of a class.
    verbose : bool, default=False
        Shows progress and a summary on standard error.
    max_iter : int, default=-1
        The most steps for one pair of classes. -1 takes max(1e7, 100 × its rows).
    decision_function_shape : "ovr" or "ovo", default="ovr"
        A column per class, or per pair of classes.
    break_ties : bool, default=False
        Gives a tied vote to the class with the largest margins, rather than to the first.
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
    n_jobs : int, default=None
        CPU threads. None takes OMP_NUM_THREADS, or else every core.
    max_memory : number, default=None
        Bytes of working memory. None takes a share of the device's total.
    probability
        Must stay off: wrap the estimator in CalibratedClassifierCV instead.
    shrinking, cache_size, random_state
        Accepted and ignored. They do not change the model.

    Attributes
    ----------
    classes_, class_weight_, n_features_in_, feature_names_in_, shape_fit_
        As in scikit-learn, like the properties below. The model's arrays are read-only.
    """

    _kind = "svc"
    _model: _core.SvcModel
    _sparse = False

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Kernel = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = "deprecated",
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        max_memory: float | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs
        self.max_memory = max_memory

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        """Trains on the rows of `X`. `sample_weight` multiplies C row by row."""
        self._check_parameters()
        self._forget_model()
        rows = _validation.features(self, X, reset=True)
        classes, labels = _validation.class_labels(self, y, rows.shape[0])
        weights = _validation.sample_weights(sample_weight, rows.shape[0])
        class_weight = _validation.class_weights(self.class_weight, classes, labels)
        options = _core.SvcOptions(
            kernel=self._core_kernel(rows),
            C=_checks.number("C", self.C),
            tol=_checks.number("tol", self.tol),
            max_iter=_checks.integer("max_iter", self.max_iter, minimum=-1),
            class_weight=dict(enumerate(class_weight.tolist())),
        )
        with self._running() as resources:
            self._model = _core.fit_svc(resources, rows.matrix, labels, options, weights)
        self._sparse = scipy.sparse.issparse(X)
        self.classes_ = classes
        self.class_weight_: NDArray[np.float64] = class_weight
        self.shape_fit_ = rows.shape
        self._report(np.bincount(labels[weights > 0] if weights.size else labels, minlength=len(classes)))
        return self

    def decision_function(self, X: Array) -> Array:
        """For two classes, one score a row, positive for ``classes_[1]``. Else see `decision_function_shape`."""
        rows = self._rows_to_predict(X)
        return adopt(self._scores(rows), rows)

    @property
    def support_(self) -> NDArray[np.int64]:
        """Each support vector's row in the training data."""
        return self._fitted().support_rows

    @property
    def support_vectors_(self) -> Array:
        """Grouped by class, in the training data's precision."""
        return self._sparse_if_input_was(self._fitted().support_vectors)

    @property
    def n_support_(self) -> NDArray[np.int32]:
        """The number of support vectors of each class."""
        return self._fitted().support_counts.astype(np.int32)

    @property
    def dual_coef_(self) -> Array:
        """Shape (n_classes - 1, n_SV), in LIBSVM's layout."""
        return self._sparse_if_input_was(self._signed(self._fitted().coefficients))

    @property
    def intercept_(self) -> NDArray[np.float64]:
        """The constant in each pair's decision function."""
        return self._signed(self._fitted().intercepts)

    @property
    def coef_(self) -> Array:
        """Each pair's weights of the features. Linear kernel only."""
        if self._fitted().kernel != str(_core.Kernel.linear()):
            raise AttributeError("coef_ exists only for a linear kernel")
        return self._sparse_if_input_was(self._signed(_one_vs_one.primal_weights(self._model)))

    @property
    def n_iter_(self) -> NDArray[np.int64]:
        """The solver's steps for each pair."""
        return self._fitted().iterations

    @property
    def fit_status_(self) -> int:
        """0 if every pair met `tol`, else 1."""
        return 0 if self._fitted().converged else 1

    @property
    def objective_(self) -> NDArray[np.float64]:
        """Each pair's dual objective: LIBSVM's ``obj``."""
        return self._fitted().objectives

    @property
    def device_(self) -> str:
        """Where the fit ran, such as "cuda:0"."""
        return self._fitted().device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_parameters(self) -> None:
        if callable(self.kernel) or self.kernel == "precomputed":
            raise _checks.ParameterError(
                "precomputed and callable kernels are not supported: use a kernel's name or one of mercer.kernels"
            )
        if not isinstance(self.kernel, Kernel):
            _checks.choice("kernel", self.kernel, KERNEL_NAMES)
        if self.probability != "deprecated" and _checks.boolean("probability", self.probability):
            raise _checks.ParameterError(
                "probability=True is not supported: use CalibratedClassifierCV(SVC(), ensemble=False)"
            )
        _checks.choice("decision_function_shape", self.decision_function_shape, ["ovr", "ovo"])
        _checks.boolean("break_ties", self.break_ties)

    def _core_kernel(self, rows: Input) -> _core.Kernel | None:
        """None leaves the default, RBF with gamma="scale", to the fit, which has the rows on its device."""
        if isinstance(self.kernel, Kernel):
            return self.kernel._to_core()
        if self.kernel == "linear":
            return Linear()._to_core()
        if not isinstance(self.gamma, str):
            gamma = _checks.number("gamma", self.gamma)
        elif _checks.choice("gamma", self.gamma, ["scale", "auto"]) == "auto":
            gamma = 1 / rows.shape[1]
        elif self.kernel == "rbf":
            return None
        else:
            gamma = _core.scale_gamma(self._resources(), rows.matrix)
        if self.kernel == "rbf":
            return _core.Kernel.rbf(gamma)
        kernel = Polynomial(self.degree, gamma, self.coef0) if self.kernel == "poly" else Sigmoid(gamma, self.coef0)
        return kernel._to_core()

    def _extras(self) -> dict[str, Any]:
        if not hasattr(self, "shape_fit_"):
            return {}
        return {"class_weights": self.class_weight_, "training_rows": self.shape_fit_[0]}

    def _restore(self, extras: dict[str, Any]) -> None:
        if self.kernel == "rbf" and not self._model.kernel.startswith("gaussian"):  # C++ stores no parameters.
            self.kernel = parse_kernel(self._model.kernel)
        if "training_rows" in extras:
            self.class_weight_ = np.array(extras["class_weights"])
            self.shape_fit_ = (extras["training_rows"], self._model.features)

    def _report(self, class_sizes: NDArray[np.int64]) -> None:
        model = self._model
        if self.verbose:
            print(
                f"SVC on {model.device}: {len(model.support_rows):,} support vectors, "
                f"{model.iterations.sum():,} steps, objective {model.objectives.sum():.6g}",
                file=sys.stderr,
            )
        if not model.converged:
            warnings.warn(
                f"the solver stopped at a violation of {model.violation:.3g}, above tol={self.tol}: "
                "scale the features with StandardScaler, lower C, or raise max_iter",
                ConvergenceWarning,
                stacklevel=3,
            )
        elif _one_vs_one.is_constant(model, class_sizes, self._resources()):
            warnings.warn(
                "the model gives one class to nearly every input: "
                "scale the features with StandardScaler, or try another gamma or a larger C",
                stacklevel=3,
            )

    def _fitted(self) -> _core.SvcModel:
        model: _core.SvcModel = super()._fitted()
        return model

    def _model_for(self, rows: Input) -> _core.SvcModel:
        """A LIBSVM file may have more columns than the one a loaded model was trained on."""
        return _core.widen(self._model, rows.shape[1])

    def _scores(self, rows: Input) -> NDArray[np.float64]:
        with self._running() as resources:
            scores = self._model_for(rows).decision_function(resources, rows.matrix)
        if len(self.classes_) == 2:
            return -scores[:, 0]
        if self.decision_function_shape == "ovr":
            return _one_vs_one.one_vs_rest(scores, len(self.classes_))
        return scores

    def _class_indices(self, rows: Input) -> NDArray[np.intp]:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and len(self.classes_) > 2:
            winners: NDArray[np.intp] = self._scores(rows).argmax(axis=1)
        else:
            with self._running() as resources:
                labels = self._model_for(rows).predict(resources, rows.matrix)
            winners = np.searchsorted(self._model.classes, labels)
        return winners

    def _signed(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """LIBSVM's scores are positive for the first class of a pair. scikit-learn flips them for two classes."""
        signed = -values if len(self.classes_) == 2 else values
        signed.flags.writeable = False
        return signed

    def _sparse_if_input_was(self, array: NDArray[Any]) -> Array:
        return scipy.sparse.csr_matrix(array) if self._sparse else array
