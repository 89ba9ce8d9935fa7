"""Export to ONNX. The modules beside this one need the ``onnx`` package, and are imported on first use."""

from __future__ import annotations

import importlib.util
import os
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import DTypeLike
from sklearn.pipeline import Pipeline

from mercer._estimator import Estimator

if TYPE_CHECKING:
    from mercer._table import Table


def to_onnx(
    model: Estimator | Pipeline,
    path: str | os.PathLike[str],
    *,
    like: Table | None = None,
    dtype: DTypeLike | None = None,
) -> None:
    """Writes a fitted model as an ONNX graph of standard operators. A failure leaves an older file whole.

    The input is ``X``, with a row for each row, and ``text`` if the model encodes text columns. Each output is named
    after the method whose answer it is: ``predict``, ``decision_function``, ``predict_proba`` or ``score_samples``.

    Parameters
    ----------
    model : an SVM, a linear model, kernel ridge, an RBF network, a Gaussian process regressor, a density or a network
        Or a Pipeline of a StandardScaler or MinMaxScaler and one of those. A loaded model keeps its encoding.
    path : path
    like : Table, default=None
        As in `save`.
    dtype : float32 or float64, default=None
        Of ``X`` and of the outputs that are real numbers. None takes that of the training rows.
    """
    if importlib.util.find_spec("onnx") is None:
        raise ModuleNotFoundError("mercer.to_onnx needs the onnx package: pip install 'mercer[onnx]'", name="onnx")
    from mercer._onnx import file, models

    Path(path).parent.stat()  # Raises FileNotFoundError, where the C++ side has one FileError.
    file.write(models.graph_of(model, like, dtype), Path(path))
