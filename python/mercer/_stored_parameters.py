"""An estimator's parameters as a model file holds them: JSON, under their Python names."""

import functools
import inspect
import json
import math
import operator
import re
from typing import Any

import numpy as np

from mercer import _radial, kernels

# These say where and how a call runs, which is for the machine that loads the file to decide.
_NOT_STORED = ("device", "n_jobs", "max_memory", "verbose")


def to_stored(parameters: dict[str, Any], label_text: dict[Any, str]) -> dict[str, Any]:
    """Leaves out what JSON cannot hold, such as a random generator. Prediction needs none of them."""
    stored: dict[str, Any] = {}
    for name, value in parameters.items():
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        if isinstance(value, kernels.Kernel):
            stored[name] = str(value._to_core())
        elif name == "class_weight" and isinstance(value, dict):
            stored[name] = {text: float(value.get(label, 1.0)) for label, text in label_text.items()}
        elif isinstance(value, float) and math.isinf(value):
            stored[name] = str(value)
        elif name not in _NOT_STORED and _is_json(value):
            stored[name] = value
    return stored


def from_stored(stored: dict[str, Any], estimator: type, label_text: dict[Any, str]) -> dict[str, Any]:
    """The constructor's arguments that would repeat the fit."""
    declared = inspect.signature(estimator).parameters
    parameters: dict[str, Any] = {}
    for name, value in stored.items():
        if name not in declared or name in _NOT_STORED:
            continue
        if name == "kernel" and isinstance(value, str) and value.endswith(")"):
            value = parse_kernel(value)
        elif name == "class_weight" and isinstance(value, dict):
            value = {label: value[text] for label, text in label_text.items() if text in value}
        elif value in ("inf", "-inf"):
            value = float(value)
        elif isinstance(value, list) and isinstance(declared[name].default, tuple):
            value = tuple(value)
        parameters[name] = value
    return parameters


def parse_kernel(expression: str) -> kernels.Kernel:
    """From the C++ side's own form, such as "2*gaussian(scale=[0.5, inf])*periodic(scale=1, period=7) + linear()"."""
    kernel: kernels.Kernel = functools.reduce(operator.add, map(_parse_term, expression.split(" + ")))
    return kernel


def _parse_term(term: str) -> kernels.Kernel:
    calls = term.split("*")
    factor = None if calls[0].endswith(")") else float(calls.pop(0))
    product: kernels.Kernel = functools.reduce(kernels.Product, map(_parse_call, calls))
    return product if factor is None else factor * product


def _parse_call(call: str) -> Any:
    name, _, arguments = call.removesuffix(")").partition("(")
    kind = name.title().replace("_", "")
    if kind not in kernels.__all__:
        raise ValueError(f"the file names the kernel {name!r}, which this version lacks")
    members = json.loads("{" + re.sub(r"([a-z]\w*)=", r'"\1":', arguments).replace("inf", "Infinity") + "}")
    if kind == "Radial":
        members["function"] = _radial.Table(members.pop("table"))
    return getattr(kernels, kind)(**members)


def _is_json(value: object) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True
