"""Kernel sums and log-sums that PyTorch can differentiate. Only this module needs PyTorch."""

try:
    import torch
    from torch import Tensor
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("mercer.torch needs PyTorch: pip install torch", name="torch") from error

from mercer import _sums
from mercer._support import checks
from mercer._torch import algebra, log_sums, sums
from mercer.kernels import Absdiff, Gaussian, Kernel, Tophat, _checked

__all__ = ["kernel_logsumexp", "kernel_sum"]


def kernel_sum(
    targets: Tensor,
    sources: Tensor,
    weights: Tensor | None = None,
    *,
    kernel: Kernel = Gaussian(),
    tol: float = 0,
    device: str = "auto",
    n_jobs: int | None = None,
    max_memory: float | None = None,
) -> Tensor:
    """`mercer.kernel_sum` for tensors, differentiable in the targets, the sources, the weights and the kernel.

    A kernel's `scale`, `period`, `factor`, `value`, `alpha` and `gamma` may be tensors. The tophat and absdiff kernels
    are differentiable in the weights and the factor only. Smooth kernels have second derivatives, and the others raise.
    No matrix of all pairs is stored, in either direction. `tol` applies to the sum itself: the backward pass visits
    every pair.
    """
    targets, sources = _checked_points(targets, sources, kernel)
    weights = targets.new_ones(sources.shape[:-1]) if weights is None else _floating("weights", weights)
    resources = {"device": device, "n_jobs": n_jobs, "max_memory": max_memory}
    return sums.kernel_sum(targets, sources, weights, kernel, tol, resources)


def kernel_logsumexp(
    targets: Tensor,
    sources: Tensor,
    weights: Tensor | None = None,
    *,
    log_weights: Tensor | None = None,
    kernel: Kernel = Gaussian(),
    device: str = "auto",
    n_jobs: int | None = None,
    max_memory: float | None = None,
) -> Tensor:
    """`mercer.kernel_logsumexp` for tensors, differentiable as `kernel_sum` is, and in `log_weights`.

    Derivatives keep their digits where the sum underflows. A result of -inf passes no gradient back.
    """
    targets, sources = _checked_points(targets, sources, kernel)
    _sums.check_one_of(weights, log_weights)
    if log_weights is not None:
        weights = _floating("log_weights", log_weights)
    weights = targets.new_ones(sources.shape[:-1]) if weights is None else _floating("weights", weights)
    resources = {"device": device, "n_jobs": n_jobs, "max_memory": max_memory}
    return log_sums.kernel_logsumexp(targets, sources, weights, log_weights is not None, kernel, resources)


def _checked_points(targets: Tensor, sources: Tensor, kernel: Kernel) -> tuple[Tensor, Tensor]:
    """As float32 or float64, once it is known that the kernel has the derivatives that they and it ask for."""
    _checked("kernel", algebra.with_numbers(kernel))
    same_points = sources is targets
    targets = _floating("targets", targets)
    sources = targets if same_points else _floating("sources", sources)
    for _, parts in algebra.expand(kernel):
        nonsmooth = next((part for part in parts if isinstance(part, Tophat | Absdiff)), None)
        if nonsmooth is None or not torch.is_grad_enabled():
            continue
        if any(
            tensor.requires_grad for tensor in (targets, sources, *algebra.tensors_of(algebra.product(parts)).values())
        ):
            raise ValueError(f"{type(nonsmooth).__name__} has no derivative by the points or the scale: detach them")
    return targets, sources


def _floating(name: str, tensor: object) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise checks.ParameterError(f"{name} is of type {type(tensor).__name__}: pass torch.as_tensor({name})")
    return tensor if tensor.dtype == torch.float32 or tensor.is_complex() else tensor.double()
