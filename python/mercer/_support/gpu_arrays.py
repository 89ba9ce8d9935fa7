"""What differs between PyTorch, CuPy and JAX. None of them is imported until one of its arrays arrives."""

import abc
from typing import Any

from numpy.typing import NDArray

# From the DLPack standard.
_CUDA_DEVICE_TYPES = (2, 13)  # kDLCUDA, kDLCUDAManaged
_LEGACY_DEFAULT_STREAM = 1


class GpuLibrary(abc.ABC):
    """The library that made a GPU array, bound to that array's device."""

    def __init__(self, array: Any) -> None:
        self.device = array.device

    def to_capsule(self, array: Any) -> object:
        """The library orders its pending work before CUDA's legacy default stream, as the C++ side requires."""
        return array.__dlpack__(stream=_LEGACY_DEFAULT_STREAM)

    def to_float64(self, array: Any) -> Any:
        return array.astype(float)

    def to_type(self, array: Any, dtype: Any) -> Any:
        return array.astype(dtype)

    @abc.abstractmethod
    def from_dlpack(self, producer: object) -> Any: ...

    @abc.abstractmethod
    def from_host(self, array: NDArray[Any]) -> Any: ...

    @abc.abstractmethod
    def to_host(self, array: Any) -> Any: ...


class _Torch(GpuLibrary):
    def to_capsule(self, array: Any) -> object:
        import torch

        if self.device.index == torch.cuda.current_device():
            return super().to_capsule(array)
        with torch.cuda.device(self.device):  # PyTorch exports only from its current device.
            return super().to_capsule(array)

    def to_float64(self, array: Any) -> Any:
        return array.double()

    def to_type(self, array: Any, dtype: Any) -> Any:
        return array.to(dtype)

    def from_dlpack(self, producer: object) -> Any:
        import torch

        return torch.from_dlpack(producer)

    def from_host(self, array: NDArray[Any]) -> Any:
        import torch

        return torch.as_tensor(array, device=self.device)

    def to_host(self, array: Any) -> Any:
        return array.cpu().numpy()


class _CuPy(GpuLibrary):
    def to_capsule(self, array: Any) -> object:
        with self.device:
            return super().to_capsule(array)

    def from_dlpack(self, producer: object) -> Any:
        import cupy

        with self.device:
            return cupy.from_dlpack(producer)

    def from_host(self, array: NDArray[Any]) -> Any:
        import cupy

        with self.device:
            return cupy.asarray(array)

    def to_host(self, array: Any) -> Any:
        return array.get()


class _Jax(GpuLibrary):
    """Unless jax_enable_x64 is set, JAX makes every float64 array a float32 one."""

    def from_dlpack(self, producer: object) -> Any:
        import jax.dlpack

        return jax.dlpack.from_dlpack(producer)

    def from_host(self, array: NDArray[Any]) -> Any:
        import jax

        return jax.device_put(array, self.device)

    def to_host(self, array: Any) -> Any:
        import jax

        return jax.device_get(array)


_LIBRARIES: dict[str, type[GpuLibrary]] = {"torch": _Torch, "cupy": _CuPy, "jax": _Jax, "jaxlib": _Jax}


def gpu_library(name: str, array: Any) -> GpuLibrary | None:
    """The library of a GPU array, or None for anything else."""
    if getattr(type(array), "requires_grad", None) is not None and array.requires_grad:
        raise ValueError(
            f"{name} requires gradients, which this call would lose: pass {name}.detach(), or see mercer.torch"
        )
    if not hasattr(type(array), "__dlpack_device__") or array.__dlpack_device__()[0] not in _CUDA_DEVICE_TYPES:
        return None
    for base in type(array).__mro__:
        if library := _LIBRARIES.get(base.__module__.partition(".")[0]):
            return library(array)
    raise TypeError(
        f"{name} is a GPU array of type {type(array).__name__}; "
        "pass it through the from_dlpack of PyTorch, CuPy or JAX first"
    )
