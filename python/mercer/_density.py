"""Kernel density estimation, with scikit-learn's interface, and the Sheather-Jones bandwidth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mercer import _checks, _core, _validation
from mercer._arrays import Array, adopt, borrow, on_host
from mercer._distributed import Comm, together
from mercer._estimator import Estimator
from mercer._resources import resources
from mercer.kernels import Kernel, Matern

if TYPE_CHECKING:
    from typing_extensions import Self

KERNEL_NAMES = ("gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine", "matern")


class KernelDensity(Estimator):
    """An exact kernel density estimate, and a drop-in for ``sklearn.neighbors.KernelDensity``.

    Parameters
    ----------
    bandwidth : float, one for each feature, or "scott", "silverman", "sheather-jones" or "cv", default=1.0
        A rule gives each feature a bandwidth in proportion to its spread. "cv" takes the multiple of Scott's that has
        the best leave-one-out likelihood.
    kernel : str or a kernel from mercer.kernels, default="gaussian"
        "gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine" or "matern" (nu = 1.5). An object,
        such as ``Matern(nu=2.5)``, keeps its scale of 1.
    atol, rtol : float, default=0
        At every point, the density p may be off by ``atol + rtol * p``. That saves work on large data.
    device : "auto", "cpu", "cuda", "cuda:N" or a list such as "cuda:0,1", default="auto"
    n_jobs : int, default=None
        CPU threads. None takes OMP_NUM_THREADS, or else every core.
    max_memory : number, default=None
        Bytes of working memory. None takes a part of what is available.
    verbose : bool, default=False
        Shows progress on standard error.
    metric, metric_params
        The distance must stay Euclidean. A bandwidth for each feature weighs the features.
    algorithm, breadth_first, leaf_size
        Accepted and ignored. They do not change the density.

    Attributes
    ----------
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    _kind = "kde"
    _model: _core.KernelDensityModel

    def __init__(
        self,
        *,
        bandwidth: float | str | Sequence[float] | NDArray[Any] = 1.0,
        algorithm: str = "auto",
        kernel: str | Kernel = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        max_memory: float | None = None,
        verbose: int = False,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params
        self.device = device
        self.n_jobs = n_jobs
        self.max_memory = max_memory
        self.verbose = verbose

    def fit(self, X: Array, y: object = None, sample_weight: Array | None = None, *, comm: Comm = None) -> Self:
        """Keeps a copy of the rows of `X`, and chooses the bandwidth if that is a rule. `y` is ignored.

        With `comm`, an mpi4py communicator, each rank passes its own rows and gets the whole model.
        """
        self._check_metric()
        kernel = self.kernel
        name = str(kernel._to_core()) if isinstance(kernel, Kernel) else _checks.choice("kernel", kernel, KERNEL_NAMES)
        bandwidth = (
            self.bandwidth if isinstance(self.bandwidth, str) else _checks.per_feature("bandwidth", self.bandwidth)
        )
        atol, rtol = _checks.number("atol", self.atol), _checks.number("rtol", self.rtol)
        with together(comm, self):
            self._forget_model()
            rows = _validation.features(self, X, reset=True)
            weights = _validation.sample_weights(sample_weight, rows.shape[0])
            with self._running() as running:
                self._model = _core.fit_density(running, rows.matrix, weights, name, bandwidth, atol, rtol)
        return self

    def score_samples(self, X: Array) -> Array:
        """The log-density at each row. It is finite however far the row is, unless the kernel is compact."""
        rows = self._rows_to_predict(X)
        with self._running() as running:
            return adopt(self._model.predict(running, rows.matrix), rows)[:, 0]

    def score(self, X: Array, y: object = None) -> float:
        """The log-likelihood: the sum of `score_samples`."""
        return float(np.sum(on_host("the log-density", self.score_samples(X)), dtype=np.float64))

    def sample(self, n_samples: int = 1, random_state: int | np.random.RandomState | None = None) -> NDArray[Any]:
        """Random rows from the density, for any kernel."""
        seed = _validation.seed(random_state)
        rows: NDArray[Any] = self._fitted().sample(_checks.integer("n_samples", n_samples, minimum=0), seed)
        if self._schema is not None and self._schema["factors"]:
            rows /= self._schema["factors"]
            rows += self._schema["offsets"]
        return rows

    @property
    def bandwidth_(self) -> float | NDArray[np.float64]:
        """A number, or an array if each of several features has its own."""
        bandwidth: NDArray[np.float64] = self._units.lengths(self._fitted().bandwidth)
        return float(bandwidth[0]) if len(bandwidth) == 1 else bandwidth

    def _check_metric(self) -> None:
        is_minkowski = self.metric in ("minkowski", "p")
        if not (is_minkowski or self.metric in ("euclidean", "l2")) or self.metric_params not in (None, {}, {"p": 2}):
            raise _checks.ParameterError(
                f"metric={self.metric!r} with metric_params={self.metric_params!r} is not supported: the distance is "
                "Euclidean. To weigh the features, give a bandwidth for each"
            )

    def _restore(self, extras: dict[str, Any]) -> None:
        """C++ stores no parameters, so the model says what the defaults should be."""
        if self.kernel == "gaussian":
            self.kernel = self._model.kernel if self._model.kernel in KERNEL_NAMES else Matern(nu=2.5)
        if self.bandwidth == 1:
            self.bandwidth = self.bandwidth_


def sheather_jones(
    x: Array, *, exact: bool = False, device: str = "auto", n_jobs: int | None = None, max_memory: float | None = None
) -> float | NDArray[np.float64]:
    """The standard deviation of a Gaussian kernel by Sheather and Jones's solve-the-equation rule.

    Parameters
    ----------
    x : array of shape (n,) or (n, d)
    exact : bool, default=False
        Sums over all pairs whatever their number. Otherwise more than 10,000 values take a route in linear time,
        whose result is within 1e-4 of that.

    Returns
    -------
    A number for shape (n,). Else one for each column, times n^(1/5 - 1/(d+4)) as suits their joint density.
    """
    values = borrow("x", x, allow_vector=True)
    found = _core.sheather_jones(resources(device, n_jobs, max_memory), values.matrix, _checks.boolean("exact", exact))
    return float(found[0]) if len(values.shape) == 1 else found
