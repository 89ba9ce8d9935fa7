"""Kernel density estimation, with scikit-learn's interface, and the Sheather-Jones bandwidth."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mercer import _core
from mercer._estimator import Estimator
from mercer._resources import resources
from mercer._support import checks, validation
from mercer._support.arrays import Array, borrow, on_host
from mercer._support.distributed import Comm, together
from mercer._support.units import Units
from mercer.kernels import Kernel

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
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
        The distance is Euclidean, where a bandwidth for each feature weighs the features, or "haversine": the angle
        between rows of a latitude and a longitude. They and the one bandwidth are then in radians.
    algorithm, breadth_first, leaf_size
        Accepted and ignored. They do not change the density.

    Attributes
    ----------
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    _kind = "kde"

    bandwidth: float | str | Sequence[float] | NDArray[Any] = 1.0
    algorithm: str = "auto"
    kernel: str | Kernel = "gaussian"
    metric: str = "euclidean"
    atol: float = 0
    rtol: float = 0
    breadth_first: bool = True
    leaf_size: int = 40
    metric_params: dict[str, Any] | None = None

    def fit(self, X: Array, y: object = None, sample_weight: Array | None = None, *, comm: Comm = None) -> Self:
        """Keeps a copy of the rows of `X`, and chooses the bandwidth if that is a rule. `y` is ignored.

        With `comm`, an mpi4py communicator, each rank passes its own rows and gets the whole model.
        """
        with together(comm, self):
            rows = self._rows_to_fit(X)
            self._train(
                _core.Dataset(rows.samples, sample_weight=validation.sample_weights(sample_weight, rows.shape[0]))
            )
        return self

    def score_samples(self, X: Array) -> Array:
        """The log-density at each row. It is finite however far the row is, unless the kernel is compact."""
        return self._answer(X, "values")[:, 0]

    def score(self, X: Array, y: object = None) -> float:
        """The log-likelihood: the sum of `score_samples`."""
        return float(np.sum(on_host("the log-density", self.score_samples(X)), dtype=np.float64))

    def sample(self, n_samples: int = 1, random_state: int | np.random.RandomState | None = None) -> NDArray[Any]:
        """Random rows from the density, for any kernel."""
        seed = validation.seed(random_state)
        count = checks.integer("n_samples", n_samples, minimum=0)
        rows: NDArray[Any] = _core.sample_density(self._fitted(), count, seed)
        return rows if self._schema is None else np.asarray(Units.of(self._schema).points(rows))

    @property
    def bandwidth_(self) -> float | NDArray[np.float64]:
        """A number, or an array if each of several features has its own."""
        bandwidth: NDArray[np.float64] = self._units.lengths(self._fitted().bandwidth)
        return float(bandwidth[0]) if len(bandwidth) == 1 else bandwidth

    def _parameters(self) -> dict[str, Any]:
        is_euclidean = self.metric in ("euclidean", "l2", "minkowski", "p")
        if not (is_euclidean or self.metric == "haversine") or self.metric_params not in (None, {}, {"p": 2}):
            raise checks.ParameterError(
                f"metric={self.metric!r} with metric_params={self.metric_params!r} is not supported: the distance is "
                "Euclidean or haversine. To weigh the features, give a bandwidth for each"
            )
        return super()._parameters() | {"metric": "euclidean" if is_euclidean else "haversine"}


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
    found = _core.sheather_jones(resources(device, n_jobs, max_memory), values.matrix, checks.boolean("exact", exact))
    return float(found[0]) if len(values.shape) == 1 else found
