"""An estimator's parameters on their way to and from the C++ side, whose table declares and checks them."""

import functools
import inspect
import numbers
import operator
from typing import Any

import numpy as np

from mercer import _core, kernels
from mercer._support import checks, radial
from mercer._support.arrays import on_host

# These say where and how a call runs, which is for the machine that loads a file to decide.
NOT_STORED = ("device", "n_jobs", "max_memory", "verbose")


@functools.cache
def table_of(kind: str) -> dict[str, _core.ParameterInfo]:
    return {parameter.name: parameter for parameter in _core.parameters_of(kind)}


def plain(value: object) -> Any:
    """As JSON would hold it. Any other object becomes its repr, which the table's checks then refuse."""
    match value:
        case None | bool() | str():
            return value
        case numbers.Integral() if abs(int(value)) <= checks.INT64_MAX:
            return int(value)
        case numbers.Real():
            return float(value)
        case kernels.Kernel():
            return str(value._to_core())
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple() | range():
            return [plain(item) for item in value]
    if not hasattr(value, "shape"):
        return repr(value)
    array = np.asarray(on_host("a parameter", value))
    return array.tolist() if array.dtype.kind in "bif" else plain(array.tolist())


def is_plain(value: object) -> bool:
    return bool(plain(value) != repr(value))


def from_stored(
    stored: dict[str, Any], estimator: type, kind: str | None, label_text: dict[Any, str]
) -> dict[str, Any]:
    """The constructor's arguments that would repeat the fit. A default of the table of `kind` stays Python's own."""
    declared, table = inspect.signature(estimator).parameters, table_of(kind) if kind else {}
    parameters: dict[str, Any] = {}
    for name, value in stored.items():
        if name not in declared or name in NOT_STORED or (name in table and value == table[name].default):
            continue
        if name == "kernel" and kind and isinstance(value, str) and value not in table[name].choices:
            value = parse_kernel(value)
        elif name == "class_weight" and isinstance(value, dict):
            value = {label: value[text] for label, text in label_text.items() if text in value}
        elif isinstance(value, list) and (name == "image_shape" or isinstance(declared[name].default, tuple)):
            value = tuple(tuple(item) if isinstance(item, list) else item for item in value)
        parameters[name] = value
    return parameters


def scale_gamma(rows: Any) -> float:
    """What ``gamma="scale"`` stands for."""
    variance = float(rows.var(dtype=np.float64)) if rows.size else 0
    return 1 / (int(rows.shape[1]) * variance) if variance > 0 else 1.0


def parse_kernel(expression: str) -> kernels.Kernel:
    terms = [_term(factor, calls) for factor, calls in _core.Kernel.parse(expression).terms()]
    kernel: kernels.Kernel = functools.reduce(operator.add, terms)
    return kernel


def _term(factor: float, calls: list[Any]) -> kernels.Kernel:
    if calls[0][0] == "constant":
        return kernels.Constant(factor)
    product: kernels.Kernel = functools.reduce(kernels.Product, [_call(*call) for call in calls])
    return product if factor == 1 else factor * product


def _call(name: str, arguments: dict[str, Any]) -> Any:
    """The C++ side holds every argument as real numbers."""
    arguments |= {key: kind(arguments[key]) for key, kind in (("degree", int), ("root", bool)) if key in arguments}
    if name == "radial":
        arguments["function"] = radial.Table(arguments.pop("table"))
    return getattr(kernels, name.title().replace("_", ""))(**arguments)
