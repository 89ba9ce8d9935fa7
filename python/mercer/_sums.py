"""Kernel sums, their gradients and logarithms, and kernel matrices."""

from mercer import _core
from mercer._resources import resources
from mercer._support import checks
from mercer._support.arrays import Array, adopt, borrow
from mercer._support.distributed import Comm, together
from mercer._support.operands import Operands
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

    For a batch of B separate problems, give every array a first axis of length B. The result then has one too.

    Parameters
    ----------
    targets : array of shape (M, d)
    sources : array of shape (N, d)
    weights : array of shape (N,) or (N, R), default=None
        None stands for ones.
    kernel : a kernel from mercer.kernels, default=Gaussian()
    tol : float, default=0
        0 sums every pair. Otherwise each column may be off by tol × max_j Σ_i |weights[i]| k(sources[i], targets[j]),
        and far fewer pairs are visited where that is faster. A batch always sums every pair.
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
        given = Operands(targets, sources, weights)
        if checks.number("tol", tol) != 0 and given.problems is not None:
            raise ValueError(f"tol is {tol}, but a batch sums every pair: leave tol at 0")
        sums = _core.kernel_sum(
            resources(device, n_jobs, max_memory),
            _checked("kernel", kernel),
            *given.matrices,
            given.problems,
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
        given = Operands(targets, sources, weights)
        gradient = _core.kernel_sum_gradient(
            resources(device, n_jobs, max_memory), _checked("kernel", kernel), *given.matrices, given.problems
        )
    return given.shaped(gradient, given.features)


def kernel_logsumexp(
    targets: Array,
    sources: Array,
    weights: Array | None = None,
    *,
    log_weights: Array | None = None,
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
    log_weights : array of shape (N,) or (N, R), default=None
        In place of `weights`: their logarithms, which may lie far outside the range of exp. -inf is a weight of 0.

    Returns
    -------
    array of shape (M,) or (M, R)
        -inf where a sum is truly 0. Its precision and place follow the inputs, as in `kernel_sum`.
    """
    with together(comm):
        check_one_of(weights, log_weights)
        are_logarithms = log_weights is not None
        given = Operands(targets, sources, *((log_weights, "log_weights") if are_logarithms else (weights, "weights")))
        logs = _core.kernel_logsumexp(
            resources(device, n_jobs, max_memory),
            _checked("kernel", kernel),
            *given.matrices,
            given.problems,
            are_logarithms,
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


def check_one_of(weights: Array | None, log_weights: Array | None) -> None:
    if weights is not None and log_weights is not None:
        raise ValueError("both weights and log_weights are given: pass log_weights + log(weights) as log_weights")
