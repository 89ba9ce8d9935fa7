"""Kernel sums and kernel matrices."""

from mercer import _checks, _core
from mercer._arrays import Array, adopt, borrow
from mercer._resources import resources
from mercer.kernels import Gaussian, Kernel


def kernel_sum(
    targets: Array,
    sources: Array,
    weights: Array | None = None,
    *,
    kernel: Kernel = Gaussian(),
    device: str = "auto",
    n_jobs: int | None = None,
    max_memory: float | None = None,
) -> Array:
    """Computes result[j] = Σ_i weights[i] k(sources[i], targets[j]) without storing the kernel matrix.

    Parameters
    ----------
    targets : array of shape (M, d)
    sources : array of shape (N, d)
    weights : array of shape (N,) or (N, R), default=None
        None stands for ones.
    kernel : a kernel from mercer.kernels, default=Gaussian()
    device : "auto", "cpu", "cuda" or "cuda:N", default="auto"
    n_jobs : int, default=None
        CPU threads. None takes OMP_NUM_THREADS, or else every core.
    max_memory : number, default=None
        Bytes of working memory. None takes a share of the device's total.

    Returns
    -------
    array of shape (M,) or (M, R)
        float32 if every input is, and float64 otherwise. If an input is on a GPU, an array of its library there.
    """
    target_input = borrow("targets", targets)
    source_input = borrow("sources", sources)
    weight_input = None if weights is None else borrow("weights", weights, allow_vector=True)
    result = _core.kernel_sum(
        resources(device, n_jobs, max_memory),
        _core_kernel(kernel),
        target_input.matrix,
        source_input.matrix,
        weight_input.matrix if weight_input else None,
    )
    sums = adopt(result, target_input, source_input, weight_input)
    return sums if weight_input and len(weight_input.shape) == 2 else sums.reshape(target_input.shape[0])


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
    b_input = None if b is None else borrow("b", b)
    result = _core.kernel_matrix(
        resources(device, n_jobs, max_memory), _core_kernel(kernel), a_input.matrix, b_input.matrix if b_input else None
    )
    return adopt(result, a_input, b_input)


def _core_kernel(kernel: object) -> _core.Kernel:
    if not isinstance(kernel, Kernel):
        raise _checks.refusal("kernel", "an object from mercer.kernels, such as Gaussian(scale=1.0)", kernel)
    return kernel._to_core()
