"""Kernel sums, their gradients and logarithms, and kernel matrices."""

from mercer import _core
from mercer._resources import resources
from mercer._support import checks
from mercer._support.arrays import Array, adopt, borrow
from mercer._support.distributed import Comm, together
from mercer.kernels import Gaussian, Kernel, _checked


def kernel_sum(
    targets: Array,
    sources: Array,
    weights: Array | None = None,
    *,
    kernel: Kernel = Gaussian(),
    tol: float = 0,
    device: str = "auto",
    n_jobs: int | None = None,
    max_memory: float | None = None,
    comm: Comm = None,
) -> Array:
    """Computes result[j] = Σ_i weights[i] k(sources[i], targets[j]) without storing the kernel matrix.

    Parameters
    ----------
    targets : array of shape (M, d)
    sources : array of shape (N, d)
    weights : array of shape (N,) or (N, R), default=None
        None stands for ones.
    kernel : a kernel from mercer.kernels, default=Gaussian()
    tol : float, default=0
        0 sums every pair. Otherwise each column may be off by tol × max_j Σ_i |weights[i]| k(sources[i], targets[j]),
        and far fewer pairs are visited where that is faster.
    device : "auto", "cpu", "cuda", "cuda:N" or a list such as "cuda:0,1", default="auto"
    n_jobs : int, default=None
        CPU threads. None takes OMP_NUM_THREADS, or else every core.
    max_memory : number, default=None
        Bytes of working memory. None takes a part of what is available. Larger data streams through in chunks.
    comm : an mpi4py communicator, default=None
        Each rank passes its own targets, sources and weights, and gets the sums at its targets over all the sources.

    Returns
    -------
    array of shape (M,) or (M, R)
        float32 if every input is, and float64 otherwise. If an input is on a GPU, an array of its library there.
    """
    with together(comm):
        given = _Operands(targets, sources, weights)
        sums = _core.kernel_sum(
            resources(device, n_jobs, max_memory),
            _checked("kernel", kernel),
            *given.matrices,
            checks.number("tol", tol),
        )
    return given.shaped(sums)


def kernel_sum_gradient(
    targets: Array,
    sources: Array,
    weights: Array | None = None,
    *,
    kernel: Kernel = Gaussian(),
    device: str = "auto",
    n_jobs: int | None = None,
    max_memory: float | None = None,
    comm: Comm = None,
) -> Array:
    """Computes the derivative of each sum of `kernel_sum` by the coordinates of its target.

    The tophat and absdiff kernels have none. Where a kernel has a cusp, at a source, that source adds 0.

    Parameters
    ----------
    targets, sources, weights, kernel, device, n_jobs, max_memory, comm
        As in `kernel_sum`.

    Returns
    -------
    array of shape (M, d) or (M, R, d)
        Its precision and place follow the inputs, as in `kernel_sum`.
    """
    with together(comm):
        given = _Operands(targets, sources, weights)
        gradient = _core.kernel_sum_gradient(
            resources(device, n_jobs, max_memory), _checked("kernel", kernel), *given.matrices
        )
    return given.shaped(gradient, given.features)


def kernel_logsumexp(
    targets: Array,
    sources: Array,
    weights: Array | None = None,
    *,
    kernel: Kernel = Gaussian(),
    device: str = "auto",
    n_jobs: int | None = None,
    max_memory: float | None = None,
    comm: Comm = None,
) -> Array:
    """Computes the natural logarithm of `kernel_sum`, even where the sum itself would underflow.

    Parameters
    ----------
    targets, sources, weights, kernel, device, n_jobs, max_memory, comm
        As in `kernel_sum`, but negative weights and the linear, polynomial and sigmoid kernels are refused.

    Returns
    -------
    array of shape (M,) or (M, R)
        -inf where a sum is truly 0. Its precision and place follow the inputs, as in `kernel_sum`.
    """
    with together(comm):
        given = _Operands(targets, sources, weights)
        logs = _core.kernel_logsumexp(
            resources(device, n_jobs, max_memory), _checked("kernel", kernel), *given.matrices
        )
    return given.shaped(logs)


def kernel_matrix(
    a: Array,
    b: Array | None = None,
    *,
    kernel: Kernel = Gaussian(),
    device: str = "auto",
    n_jobs: int | None = None,
    max_memory: float | None = None,
) -> Array:
    """Computes result[i, j] = k(a[i], b[j]).

    Parameters
    ----------
    a : array of shape (M, d)
    b : array of shape (N, d), default=None
        None stands for `a`.
    kernel, device, n_jobs, max_memory
        As in `kernel_sum`.

    Returns
    -------
    array of shape (M, N)
        Its precision and place follow the inputs, as in `kernel_sum`.
    """
    a_input = borrow("a", a)
    b_input = None if b is None or b is a else borrow("b", b)
    result = _core.kernel_matrix(
        resources(device, n_jobs, max_memory),
        _checked("kernel", kernel),
        a_input.matrix,
        b_input.matrix if b_input else None,
    )
    return adopt(result, a_input, b_input)


class _Operands:
    """The arrays of a sum, as the C++ side takes them."""

    def __init__(self, targets: Array, sources: Array, weights: Array | None) -> None:
        target_input = borrow("targets", targets)
        # The C++ side uses symmetry where it is given one view twice, which a second conversion would hide.
        source_input = target_input if sources is targets else borrow("sources", sources)
        weight_input = None if weights is None else borrow("weights", weights, allow_vector=True)
        self._inputs = target_input, source_input, weight_input
        self._shape = (target_input.shape[0], *(weight_input.shape[1:] if weight_input else ()))
        self.matrices = target_input.matrix, source_input.matrix, weight_input.matrix if weight_input else None
        self.features = target_input.shape[1]

    def shaped(self, result: object, *last_axes: int) -> Array:
        """`result` as the inputs' kind of array, with an axis for the weights' columns only if they have one."""
        return adopt(result, *self._inputs).reshape(*self._shape, *last_axes)
