"""Radial profiles, as functions of t = r²."""

import math
from typing import Any

import numpy as np

from mercer import _core
from mercer._onnx.graph import Tensor

_COEFFICIENTS = 12  # Of each piece of a table.


def is_compact(name: str) -> bool:
    return name in ("epanechnikov", "tophat", "cone", "cosine")


def is_smooth(name: str, arguments: dict[str, Any]) -> bool:
    """Whether its derivative by t is moderate everywhere, so that an error in t gives no larger one in its value."""
    return name in ("gaussian", "periodic", "rational_quadratic") or (name == "matern" and arguments["nu"] >= 1.5)


def value(name: str, arguments: dict[str, Any], t: Tensor) -> Tensor:
    match name:
        case "radial":
            return _tabulated(arguments["table"], t)
        case "matern" if arguments["nu"] not in (0.5, 1.5, 2.5):
            return _tabulated(_core.matern_table(arguments["nu"]), t)
        case "tophat":
            return 1 - (t > 1).cast(np.float64)
        case "epanechnikov":
            return (1 - t).op("Max", 0)
        case "cone":
            return (1 - t.op("Sqrt")).op("Max", 0)
        case "cosine":
            return (math.pi / 2 * (1 - t.op("Sqrt")).op("Max", 0)).op("Sin")
    return logarithm(name, arguments, t).op("Exp")


def logarithm(name: str, arguments: dict[str, Any], t: Tensor) -> Tensor:
    match name:
        case "gaussian" | "periodic":
            return t * -0.5
        case "matern":
            nu: float = arguments["nu"]
            z = (t * (2 * nu)).op("Sqrt")
            return -z if nu == 0.5 else (1 + (z if nu == 1.5 else z + z * z / 3)).op("Log") - z
        case "rational_quadratic":
            alpha: float = arguments["alpha"]
            x = t / (2 * alpha)
            u = 1 + x
            return (u.op("Log") + (x - (u - 1)) / u) * -alpha  # log1p(x): the rounding of u is put back.
    raise ValueError(f"the kernel {name} cannot be exported to ONNX")


def _tabulated(table: list[float], t: Tensor) -> Tensor:
    """The pieces of src/math/profile_table.hpp: each octave of t has as many, and a constant lies beyond each end."""
    is_logarithm, first_octave, piece_bits, below, above, *coefficients = table
    pieces = np.zeros((len(coefficients) // _COEFFICIENTS + 2, _COEFFICIENTS))
    pieces[1:-1] = np.reshape(coefficients, (-1, _COEFFICIENTS))
    pieces[[0, -1], 0] = below, above
    starts = 2.0 ** np.arange(first_octave - 2, first_octave + len(pieces) / 2**piece_bits + 2)

    t = t.op("Clip", starts[1], starts[-1])
    octave = (t.op("Log") / math.log(2) - (first_octave - 2)).op("Floor")
    start = t.like(starts).take(octave.cast(np.int64).op("Clip", 0, len(starts) - 1))
    # Where the logarithm's rounding names the next octave, t / start makes up for it.
    position = (octave - 3 + t / start) * 2**piece_bits
    whole = position.op("Floor")
    piece, x = (whole.cast(np.int64) + 1).op("Clip", 0, len(pieces) - 1), 2 * (position - whole) - 1
    total = t.like(pieces[:, -1]).take(piece)
    for column in pieces.T[-2::-1]:
        total = total * x + t.like(column).take(piece)
    return (total * math.log(2)).op("Exp") if is_logarithm else total
