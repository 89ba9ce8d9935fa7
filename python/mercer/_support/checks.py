"""Checks of parameter types. An estimator's own parameters are checked by the C++ side's table."""

import inspect
import numbers
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

INT32_MAX = 2**31 - 1
INT64_MAX = 2**63 - 1


class ParameterError(ValueError, TypeError):
    """Both kinds at once, as in scikit-learn, so that code which catches either still works."""


def refusal(name: str, expected: str, value: object) -> ParameterError:
    fix = "; mercer.torch takes a tensor as a scale, period or factor" if hasattr(value, "requires_grad") else ""
    return ParameterError(f"{name} must be {expected}, not {value!r}{fix}")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """It points to the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("mercer."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def number(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise refusal(name, "a number", value)
    return float(value)


def per_feature(name: str, value: object) -> list[float]:
    """One number, or a sequence of them, as a list."""
    items = value if hasattr(value, "requires_grad") else np.asarray(value, dtype=object).tolist()
    values: list[Any] = items if isinstance(items, list) else [items]
    if not values or not all(isinstance(item, numbers.Real) for item in values):
        raise refusal(name, "a number, or a list or array with one for each feature", value)
    return [float(item) for item in values]


def integer(name: str, value: object, *, minimum: int, maximum: int = INT64_MAX) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise refusal(name, f"an integer of at least {minimum}", value)
    if int(value) > maximum:
        raise refusal(name, f"at most {maximum}", value)
    return int(value)


def boolean(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise refusal(name, "True or False", value)
    return bool(value)


def choice(name: str, value: object, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise refusal(name, "one of " + ", ".join(map(repr, choices)), value)
    return value
