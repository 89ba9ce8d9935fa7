"""As much of CuPy as Mercer and its tests use, on the simulated GPU. NumPy computes, on copies."""

import contextlib
import ctypes
import weakref
from types import SimpleNamespace

import numpy as np
from numpy.lib.array_utils import byte_bounds

from mercer import _core

_DLPACK_CPU, _DLPACK_CUDA = 1, 2


def _function(library, name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, library))


_gpu, _pointer = ctypes.CDLL(_core.__file__), ctypes.c_void_p
_allocate = _function(_gpu, "simulated_allocate", _pointer, ctypes.c_int64)
_free = _function(_gpu, "simulated_free", None, _pointer)
_address = _function(_gpu, "simulated_address", _pointer, _pointer)
_copy = _function(_gpu, "simulated_copy", None, _pointer, _pointer, ctypes.c_int64)
_tensor_in = _function(ctypes.pythonapi, "PyCapsule_GetPointer", _pointer, ctypes.py_object, ctypes.c_char_p)


def _relabelled(capsule, device_type):
    """A DLTensor starts with its data's address, and then the type of its device."""
    ctypes.c_int32.from_address(_tensor_in(capsule, b"dltensor") + ctypes.sizeof(_pointer)).value = device_type
    return capsule


class _Placed:
    """The shape and strides of `like` at another address, as NumPy takes it."""

    def __init__(self, like, address, owner=None):
        self.__array_interface__ = like.__array_interface__ | {"data": (address, False)}
        self.owner = owner


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    device = contextlib.nullcontext()

    def __init__(self, view):
        self._view = view  # NumPy may slice it, and must not read it.
        self.shape, self.ndim, self.dtype = view.shape, view.ndim, view.dtype

    def get(self):
        if self._view.size == 0:
            return np.empty(self.shape, self.dtype)
        first, end = byte_bounds(self._view)
        copy = np.empty(end - first, np.uint8)
        _copy(copy.ctypes.data, first, end - first)
        return np.array(_Placed(self._view, copy.ctypes.data + self._view.ctypes.data - first))

    @property
    def T(self):
        return ndarray(self._view.T)

    def __len__(self):
        return len(self._view)

    def __getitem__(self, index):
        parts = index if isinstance(index, tuple) else (index,)
        is_view = any(isinstance(part, slice) for part in parts) and not any(np.ndim(part) for part in parts)
        return ndarray(self._view[index]) if is_view else asarray(self.get()[index])

    def __getattr__(self, name):
        if name not in ("astype", "clip", "copy", "reshape", "round"):
            raise AttributeError(name)
        return lambda *arguments, **options: asarray(getattr(self.get(), name)(*arguments, **options))

    def __array__(self, *arguments, **options):
        raise TypeError("a GPU array does not become a NumPy array without .get()")

    def __array_ufunc__(self, function, method, *operands, out=None, **options):
        if any(isinstance(operand, np.ndarray) for operand in operands):
            raise TypeError("a GPU array does not combine with a NumPy array")
        return asarray(getattr(function, method)(*map(asnumpy, operands), **options))

    def __dlpack_device__(self):
        return _DLPACK_CUDA, 0

    def __dlpack__(self, stream=None):
        return _relabelled(self._view.__dlpack__(), _DLPACK_CUDA)


def asnumpy(array):
    return array.get() if isinstance(array, ndarray) else array


def asarray(values):
    host = np.array(asnumpy(values))
    memory = _allocate(host.nbytes)
    _copy(_address(memory), host.ctypes.data, host.nbytes)
    placed = _Placed(host, _address(memory))
    weakref.finalize(placed, _free, memory)
    return ndarray(np.asarray(placed))


def from_dlpack(producer):
    capsule = _relabelled(producer.__dlpack__(), _DLPACK_CPU)
    view = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsule))
    return ndarray(np.asarray(_Placed(view, view.ctypes.data, owner=view)))
